// Here a handle is an open file, so there is none on a socket or a device, nor on what only others may read.
// No time of birth is read: macOS moves that back with a file's other times.

#include "launcher/journal/posix/disk.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "base/path.hpp"
#include "base/portable/attributes.hpp"
#include "base/text.hpp"
#include "launcher/journal/portable/system_calls.hpp"

namespace cordon::journal {
namespace {

Descriptor open_in(int directory, const std::string& name, int flags) {
  return Descriptor(openat(directory, name.c_str(), flags | O_CLOEXEC));
}

Descriptor open_name(int directory, const std::string& name) {
  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
  struct stat found{};
  if (fstatat(directory, name.c_str(), &found, AT_SYMLINK_NOFOLLOW) != 0) return {};
  if (S_ISLNK(found.st_mode)) return open_in(directory, name, link_flags);
  errno = ENOTSUP;
  if (!S_ISREG(found.st_mode) && !S_ISDIR(found.st_mode) && !S_ISFIFO(found.st_mode)) return {};
  Descriptor handle = open_in(directory, name, flags);
  if (handle || errno != EACCES) return handle;

  const mode_t closed = found.st_mode & ALLPERMS;
  if (found.st_uid != geteuid() ||
      fchmodat(directory, name.c_str(), closed | S_IRUSR, AT_SYMLINK_NOFOLLOW) != 0) {
    errno = EACCES;
    return S_ISDIR(found.st_mode) ? open_in(directory, name, search_flags) : Descriptor();
  }
  handle = open_in(directory, name, flags);
  const int error = errno;
  fchmodat(directory, name.c_str(), closed, AT_SYMLINK_NOFOLLOW);
  errno = error;
  return handle;
}

/// Where case is ignored, `name` may have led to a file that is listed otherwise. Taking the two for two
/// names of one file, a restore would remove the only one.
bool is_listed_as(int directory, const std::string& name, int handle) {
  if (name == "." || base::name_of(path_to(handle)) == name) return true;
  // That was perhaps another of its hard links.
  const std::optional<std::vector<std::string>> names = names_in(directory);
  return !names || base::contains(*names, name);
}

}  // namespace

Descriptor open_root() {
  return open_in(AT_FDCWD, "/", search_flags);
}

Descriptor open_directory(int from, const std::string& path) {
  Descriptor here(fcntl(from, F_DUPFD_CLOEXEC, 0));
  for (const std::string_view name : base::split(path, '/')) {
    if (here) here = open_in(here.get(), std::string(name), search_flags);
  }
  return here;
}

Descriptor open_handle(int from, const std::string& path) {
  const std::size_t start = path.rfind('/') + 1;
  const std::string name = start < path.size() ? path.substr(start) : ".";
  const Descriptor directory = open_directory(from, path.substr(0, start));
  Descriptor handle = directory ? open_name(directory.get(), name) : Descriptor();
  if (!handle || is_listed_as(directory.get(), name, handle.get())) return handle;
  errno = ENOENT;
  return {};
}

Descriptor open_new_file(int from, const std::string& path) {
  return open_handle(from, path);
}

bool set_mode(int handle, std::uint32_t mode) {
  return fchmod(handle, mode & ALLPERMS) == 0;
}

std::optional<FileState> look_at(int directory, const std::string& name) {
  struct stat found{};
  if ((name.empty() ? fstat(directory, &found)
                    : fstatat(directory, name.c_str(), &found, AT_SYMLINK_NOFOLLOW)) != 0)
    return was_absent() || errno == ENAMETOOLONG ? std::optional(FileState{}) : std::nullopt;
  FileState state{.mode = found.st_mode,
                  .user = found.st_uid,
                  .group = found.st_gid,
                  .size = static_cast<std::uint64_t>(found.st_size),
                  .modified = in_nanoseconds(found.st_mtim),
                  .accessed = in_nanoseconds(found.st_atim),
                  .changed = in_nanoseconds(found.st_ctim),
                  .device = static_cast<std::uint64_t>(found.st_dev),
                  .inode = found.st_ino,
                  .links = found.st_nlink};
  if (state.is_link()) {
    std::array<char, PATH_MAX> target;
    const ssize_t length = name.empty() ? read_opened_link(directory, target)
                                        : readlinkat(directory, name.c_str(), target.data(), target.size());
    if (length < 0) return std::nullopt;
    state.target.assign(target.data(), length);
  }
  return state;
}

void read_attributes(int handle, FileState& state) {
  const std::optional<std::vector<std::string>> found = base::attributes_of(handle);
  state.knows_attributes = found.has_value();
  state.attributes = found.value_or(std::vector<std::string>());
}

Descriptor open_if_readable(int handle, const FileState& state) {
  errno = EINVAL;
  return state.is_file() ? Descriptor(fcntl(handle, F_DUPFD_CLOEXEC, 0)) : Descriptor();
}

bool copy_contents(int from, int to) {
  std::array<char, 64 << 10> piece;
  for (off_t offset = 0;;) {
    const ssize_t count = pread(from, piece.data(), piece.size(), offset);
    if (count <= 0) return count == 0 && ftruncate(to, offset) == 0;
    const bool is_hole = std::all_of(piece.data(), piece.data() + count, [](char byte) { return byte == 0; });
    const ssize_t done = is_hole ? count : pwrite(to, piece.data(), count, offset);
    if (done <= 0) return false;
    offset += done;
  }
}

std::optional<bool> is_in_use(int /*file*/, Use /*use*/) {
  return std::nullopt;
}

}  // namespace cordon::journal
