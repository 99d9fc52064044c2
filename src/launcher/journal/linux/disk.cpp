#include "launcher/journal/posix/disk.hpp"

#include <fcntl.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/text.hpp"

namespace cordon::journal {
namespace {

/// FICLONE, whose header cannot be included together with <sys/mount.h>.
constexpr unsigned long clone_request = _IOW(0x94, 9, int);

Descriptor open_without_links(int from, const std::string& path, std::uint64_t flags) {
  const char* const relative = path == "/" ? "." : path.c_str() + (path.starts_with('/') ? 1 : 0);
  open_how how{.flags = flags | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  return Descriptor(syscall(SYS_openat2, from, relative, &how, sizeof how));
}

}  // namespace

Descriptor open_root() {
  return Descriptor(open("/", O_PATH | O_DIRECTORY | O_CLOEXEC));
}

Descriptor open_directory(int from, const std::string& path) {
  return open_without_links(from, path, O_PATH | O_DIRECTORY);
}

Descriptor open_handle(int from, const std::string& path) {
  return open_without_links(from, path, O_PATH | O_NOFOLLOW);
}

Descriptor open_new_file(int from, const std::string& path) {
  return open_without_links(from, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_NOATIME);
}

std::string path_to(int handle) {
  return "/proc/self/fd/" + std::to_string(handle);
}

bool set_mode(int handle, std::uint32_t mode) {
  return chmod(path_to(handle).c_str(), mode) == 0;
}

std::optional<FileState> look_at(int directory, const std::string& name) {
  struct statx found{};
  if (statx(directory, name.c_str(), AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT,
            STATX_BASIC_STATS | STATX_BTIME, &found) != 0) {
    return was_absent() || errno == ENAMETOOLONG ? std::optional(FileState{}) : std::nullopt;
  }
  FileState state{.mode = found.stx_mode,
                  .user = found.stx_uid,
                  .group = found.stx_gid,
                  .size = found.stx_size,
                  .modified = in_nanoseconds(found.stx_mtime),
                  .accessed = in_nanoseconds(found.stx_atime),
                  .changed = in_nanoseconds(found.stx_ctime),
                  .born = (found.stx_mask & STATX_BTIME) != 0 ? in_nanoseconds(found.stx_btime) : 0,
                  .device = makedev(found.stx_dev_major, found.stx_dev_minor),
                  .inode = found.stx_ino,
                  .links = found.stx_nlink};
  if (state.is_link()) {
    std::array<char, PATH_MAX> target;
    const ssize_t length = readlinkat(directory, name.c_str(), target.data(), target.size());
    if (length < 0) return std::nullopt;
    state.target.assign(target.data(), length);
  }
  return state;
}

void read_attributes(int handle, FileState& state) {
  const std::string path = path_to(handle);
  state.attributes.clear();
  const ssize_t needed = listxattr(path.c_str(), nullptr, 0);
  state.knows_attributes = needed == 0 || (needed < 0 && errno == ENOTSUP);
  if (needed <= 0) return;
  std::string names(XATTR_LIST_MAX, '\0');
  const ssize_t length = listxattr(path.c_str(), names.data(), names.size());
  if (length < 0) return;
  names.resize(length);
  std::string value(XATTR_SIZE_MAX, '\0');
  for (const std::string_view listed : base::split(names, '\0')) {
    std::string attribute(listed);
    ssize_t size = -1;
    const auto read = [&] {
      return (size = getxattr(path.c_str(), attribute.c_str(), value.data(), value.size())) >= 0;
    };
    if (!with_permission(handle, S_IRUSR, read)) return;
    state.attributes.push_back(attribute.append(1, '\0').append(value, 0, size));
  }
  std::ranges::sort(state.attributes);
  state.knows_attributes = true;
}

Descriptor open_if_readable(int handle, const FileState& state) {
  errno = EINVAL;
  if (!state.is_file()) return {};
  const int flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC;
  Descriptor file(open(path_to(handle).c_str(), flags | O_NOATIME));
  return file || errno != EPERM ? std::move(file) : Descriptor(open(path_to(handle).c_str(), flags));
}

bool copy_contents(int from, int to) {
  if (ioctl(to, clone_request, from) == 0) return true;
  const off_t size = lseek(from, 0, SEEK_END);
  off_t offset = 0;
  for (off_t data = 0; offset < size && (data = lseek(from, offset, SEEK_DATA)) >= 0;) {
    const off_t hole = lseek(from, offset = data, SEEK_HOLE);
    if (hole < 0 || lseek(to, data, SEEK_SET) < 0) return false;
    while (offset < hole) {
      const ssize_t sent = sendfile(to, from, &offset, hole - offset);
      if (sent == 0) return true;
      if (sent < 0 && errno != EINTR) return false;
    }
  }
  return size >= 0 && (offset >= size || (errno == ENXIO && ftruncate(to, size) == 0));
}

// The kernel gives a lease only where nobody uses the file so.
std::optional<bool> is_in_use(int file, Use use) {
  // An open in this very moment would send SIGIO, which ends a process that does not expect it.
  fcntl(file, F_SETSIG, SIGURG);
  if (fcntl(file, F_SETLEASE, use == Use::writing ? F_RDLCK : F_WRLCK) != 0)
    return errno == EAGAIN ? std::optional(true) : std::nullopt;
  fcntl(file, F_SETLEASE, F_UNLCK);
  return false;
}

}  // namespace cordon::journal
