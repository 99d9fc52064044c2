#include "execution/shell/spill.hpp"

#include "base/conventions.hpp"
#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/path.hpp"
#include "base/result.hpp"

namespace cordon::shell {

SpillDirectory::SpillDirectory() : temp_area_(base::temp_area()) {}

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
  const std::scoped_lock lock(mutex_);
  if (directory_ && !directory_->is_in_place()) discard();
  if (!directory_ && !make_in(temp_area_)) CORDON_TRY(make_in(base::system_temp_area()));
  const std::string name = base::random_name().substr(0, 8) + ".log";
  SpillFile file{CORDON_TRY(directory_->create_file(name, 0600)), base::child_of(directory_->path(), name)};
  names_.push_back(name);
  if (names_.size() > max_files) {
    directory_->remove(names_.front());
    names_.pop_front();
  }
  return file;
}

}  // namespace cordon::shell
