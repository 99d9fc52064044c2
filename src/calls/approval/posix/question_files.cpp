#include "calls/approval/question_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"

namespace cordon::approval {
namespace {

constexpr std::size_t posted_id_length = 8;
constexpr std::size_t max_posted_bytes = std::size_t{64} << 20;

std::string folder_for(const std::string& state_directory, Posting kind) {
  return base::child_of(state_directory, kind == Posting::question ? "questions" : "listeners");
}

std::string answer_path(const std::string& path) {
  return path + ".answer";
}

struct flock whole_file(short type) {
  struct flock range{};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  return range;
}

void remove_posted(const std::string& path) {
  unlink(path.c_str());
  unlink(answer_path(path).c_str());
}

}  // namespace

Result<PostedFile> PostedFile::post(const std::string& state_directory, Posting kind,
                                    std::string_view contents) {
  if (state_directory.empty()) return fail(codes::io_error, "there is no state directory");
  const std::string folder = folder_for(state_directory, kind);
  CORDON_TRY(base::make_directories(folder, 0700));
  const std::string path = base::child_of(folder, base::random_name().substr(0, posted_id_length));
  // It gets its name once it is locked and whole.
  PostedFile posted(path + ".new", base::Descriptor(open((path + ".new").c_str(),
                                                         O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)));
  CORDON_TRY(base::check(posted.file_.get(), "create", path));
  struct flock range = whole_file(F_WRLCK);
  CORDON_TRY(base::check(fcntl(posted.file_.get(), F_SETLK, &range), "lock", path));
  CORDON_TRY(base::write_all(posted.file_.get(), contents));
  CORDON_TRY(base::check(std::rename(posted.path_.c_str(), path.c_str()), "create", path));
  posted.path_ = path;
  return posted;
}

PostedFile::~PostedFile() {
  if (file_) remove_posted(path_);
}

std::optional<std::string> PostedFile::answer() const {
  std::array<char, 32> word{};
  const ssize_t length = readlink(answer_path(path_).c_str(), word.data(), word.size());
  return length < 0 ? std::nullopt : std::optional(std::string(word.data(), length));
}

std::vector<PostedEntry> list_posted(const std::string& state_directory, Posting kind) {
  std::vector<PostedEntry> found;
  if (state_directory.empty()) return found;
  const std::string folder = folder_for(state_directory, kind);
  for (std::string& id : base::list_directory(folder)) {
    if (id.size() != posted_id_length) continue;
    const std::string path = base::child_of(folder, id);
    const base::Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
    struct flock holder = whole_file(F_RDLCK);
    if (!file || fcntl(file.get(), F_GETLK, &holder) != 0) continue;
    if (holder.l_type == F_UNLCK) {
      remove_posted(path);
    } else if (!base::exists(answer_path(path))) {
      found.push_back({std::move(id), base::read_all(file.get(), max_posted_bytes).value_or("")});
    }
  }
  return found;
}

// A link is made whole or not at all, and only once.
Result<> answer_question(const std::string& state_directory, const std::string& id, const std::string& word) {
  const std::string path = base::child_of(folder_for(state_directory, Posting::question), id);
  if (symlink(word.c_str(), answer_path(path).c_str()) != 0)
    return base::system_failure("answer the question", id);
  if (!base::exists(path)) unlink(answer_path(path).c_str());
  return {};
}

}  // namespace cordon::approval
