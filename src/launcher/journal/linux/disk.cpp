#include "launcher/journal/linux/disk.hpp"

#include <dirent.h>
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
#include <ctime>

#include "base/text.hpp"

namespace cordon::journal {
namespace {

/// FICLONE, whose header cannot be included together with <sys/mount.h>.
constexpr unsigned long clone_request = _IOW(0x94, 9, int);

std::int64_t in_nanoseconds(const statx_timestamp& time) {
  constexpr std::int64_t most = INT64_MAX / nanoseconds_per_second - 1;
  return std::clamp<std::int64_t>(time.tv_sec, -most, most) * nanoseconds_per_second + time.tv_nsec;
}

Descriptor pin_name(int directory, const std::string& name) {
  return Descriptor(openat(directory, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

std::string path_to(const Descriptor& object) {
  return "/proc/self/fd/" + std::to_string(object.get());
}

/// Tries `read` again with the permission, if its owner has taken that away.
template <class Read>
void with_read_permission(int directory, const std::string& name, const Read& read) {
  if (read() || errno != EACCES) return;
  const Descriptor object = pin_name(directory, name);
  struct stat status{};
  if (fstat(object.get(), &status) != 0 || chmod(path_to(object).c_str(), status.st_mode | S_IRUSR) != 0) {
    errno = EACCES;
    return;
  }
  read();
  chmod(path_to(object).c_str(), status.st_mode);
}

}  // namespace

Descriptor open_root() {
  return Descriptor(open("/", O_PATH | O_DIRECTORY | O_CLOEXEC));
}

Descriptor open_directory(int from, const std::string& path) {
  const char* const relative = path == "/" ? "." : path.c_str() + (path.starts_with('/') ? 1 : 0);
  open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  return Descriptor(syscall(SYS_openat2, from, relative, &how, sizeof how));
}

bool was_absent() {
  return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

std::optional<FileState> look_at(int directory, const std::string& name) {
  struct statx found{};
  if (statx(directory, name.c_str(), AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT,
            STATX_BASIC_STATS | STATX_BTIME, &found) != 0) {
    return was_absent() || name.size() > NAME_MAX ? std::optional(FileState{}) : std::nullopt;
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

std::string path_through(int directory, const std::string& name) {
  return base::concat("/proc/self/fd/", std::to_string(directory), "/", name.empty() ? "." : name);
}

void read_attributes(int directory, const std::string& name, FileState& state) {
  const std::string path = path_through(directory, name);
  state.attributes.clear();
  const ssize_t needed = llistxattr(path.c_str(), nullptr, 0);
  state.knows_attributes = needed == 0 || (needed < 0 && errno == ENOTSUP);
  if (needed <= 0) return;
  std::string names(XATTR_LIST_MAX, '\0');
  const ssize_t length = llistxattr(path.c_str(), names.data(), names.size());
  if (length < 0) return;
  names.resize(length);
  std::string value(XATTR_SIZE_MAX, '\0');
  for (const std::string_view listed : base::split(names, '\0')) {
    std::string attribute(listed);
    ssize_t size = -1;
    with_read_permission(directory, name, [&] {
      return (size = lgetxattr(path.c_str(), attribute.c_str(), value.data(), value.size())) >= 0;
    });
    if (size < 0) return;
    state.attributes.push_back(attribute.append(1, '\0').append(value, 0, size));
  }
  std::ranges::sort(state.attributes);
  state.knows_attributes = true;
}

std::optional<std::vector<std::string>> names_in(int directory) {
  Descriptor opened(openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  DIR* const listing = opened ? fdopendir(opened.get()) : nullptr;
  if (listing == nullptr) return std::nullopt;
  opened.release();
  std::vector<std::string> names;
  const dirent* entry = nullptr;
  for (errno = 0; (entry = readdir(listing)) != nullptr; errno = 0) {
    if (const std::string_view name = entry->d_name; name != "." && name != "..") names.emplace_back(name);
  }
  const int error = errno;
  closedir(listing);
  errno = error;
  return error == 0 ? std::optional(std::move(names)) : std::nullopt;
}

bool set_permissions(int directory, const std::string& name, std::uint32_t permissions) {
  const Descriptor object = pin_name(directory, name);
  return object && chmod(path_to(object).c_str(), permissions) == 0;
}

OpenedUp::OpenedUp(int parent, std::string name, const FileState& directory)
    : parent_(parent), name_(std::move(name)) {
  constexpr std::uint32_t to_list = S_IRUSR | S_IXUSR;
  if (directory.is_directory() && (directory.mode & to_list) != to_list && geteuid() != 0 &&
      set_permissions(parent_, name_, directory.permissions() | to_list))
    permissions_ = directory.permissions();
}

OpenedUp::~OpenedUp() {
  if (permissions_) std::ignore = set_permissions(parent_, name_, *permissions_);
}

Descriptor open_to_read(int directory, const std::string& name) {
  const Descriptor object = pin_name(directory, name);
  struct stat status{};
  if (!object || fstat(object.get(), &status) != 0) return {};
  if (!S_ISREG(status.st_mode)) {
    errno = EINVAL;
    return {};
  }
  const std::string path = path_to(object);
  const int flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC | (status.st_uid == geteuid() ? O_NOATIME : 0);
  Descriptor file;
  with_read_permission(directory, name,
                       [&] { return static_cast<bool>(file = Descriptor(open(path.c_str(), flags))); });
  return file;
}

Descriptor create_private(int directory, const std::string& name) {
  return Descriptor(openat(directory, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
}

bool copy_contents(int from, int to) {
  constexpr std::size_t piece_bytes = std::size_t{1} << 30;
  if (ioctl(to, clone_request, from) == 0) return true;
  for (off_t offset = 0;;) {
    const ssize_t sent = sendfile(to, from, &offset, piece_bytes);
    if (sent == 0) return true;
    if (sent < 0 && errno != EINTR) return false;
  }
}

bool have_same_contents(int first, int second) {
  constexpr std::size_t piece_bytes = 1 << 16;
  std::string one(piece_bytes, '\0');
  std::string other(piece_bytes, '\0');
  for (off_t offset = 0;; offset += piece_bytes) {
    const ssize_t length = pread(first, one.data(), piece_bytes, offset);
    if (length < 0 || pread(second, other.data(), piece_bytes, offset) != length) return false;
    if (length == 0) return true;
    if (one.compare(0, length, other, 0, length) != 0) return false;
  }
}

std::int64_t current_time() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * nanoseconds_per_second + now.tv_nsec;
}

}  // namespace cordon::journal
