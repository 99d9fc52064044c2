#include "execution/shell/spill.hpp"

#include "base/conventions.hpp"
#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/path.hpp"
#include "base/result.hpp"

namespace cordon::shell {

Result<> SpillFile::append(std::string_view bytes) {
  constexpr std::size_t batch_bytes = std::size_t{1} << 20;
  if (!target) return base::write_all(descriptor.get(), bytes);
  unsent += bytes;
  return unsent.size() < batch_bytes ? Result<>() : flush();
}

Result<> SpillFile::flush() {
  if (target) {
    CORDON_TRY(target->save_output(path, std::exchange(unsent, "")));
  } else if (!base::is_regular_file(path)) {
    return fail(codes::io_error, spill_is_gone);
  }
  return {};
}

SpillDirectory::SpillDirectory(std::shared_ptr<Environment> environment)
    : environment_(std::move(environment)), temp_area_(base::temp_area()) {}

Result<> SpillDirectory::make_in(const std::string& area) {
  parent_ = CORDON_TRY(files::Directory::open(area));
  directory_ =
      CORDON_TRY(parent_->make_directory("cordon-output-" + base::random_name().substr(0, 16), 0700));
  in_use_ = base::list_as_temporary(directory_->path());
  return {};
}

void SpillDirectory::discard() {
  if (!directory_) return;
  for (const std::string& name : names_) directory_->remove(name);
  names_.clear();
  if (directory_->is_in_place()) parent_->remove(std::string(base::name_of(directory_->path())));
  directory_.reset();
}

Result<SpillFile> SpillDirectory::create() {
  if (environment_ && !environment_->target().empty())
    return SpillFile{.path = CORDON_TRY(environment_->save_output("", "")), .target = environment_};
  const std::scoped_lock lock(mutex_);
  if (directory_ && !directory_->is_in_place()) discard();
  if (!directory_ && !make_in(temp_area_)) CORDON_TRY(make_in(base::system_temp_area()));
  const std::string name = base::random_name().substr(0, 8) + ".log";
  base::Descriptor descriptor = CORDON_TRY(directory_->create_file(name, 0600));
  SpillFile file{base::child_of(directory_->path(), name), std::move(descriptor)};
  names_.push_back(name);
  if (names_.size() > max_files) {
    directory_->remove(names_.front());
    names_.pop_front();
  }
  return file;
}

}  // namespace cordon::shell
