#include "execution/files/directory.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/files.hpp"
#include "execution/files/posix/directory_calls.hpp"

namespace cordon::files {
namespace {

// A FIFO or a terminal swapped in after the check must neither block nor become ours.
constexpr int file_flags = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

std::unexpected<Error> changed(const std::string& path) {
  return fail(codes::fs_changed, base::quote(path) + " changed during the call; nothing was done to it");
}

std::unexpected<Error> failure(std::string_view action, const std::string& path) {
  const int error_number = errno;
  if (error_number == ELOOP || error_number == EEXIST) return changed(path);
  std::unexpected<Error> error = base::system_failure(action, path);
  if (error_number == ENOENT) error.error().code = codes::fs_not_found;
  return error;
}

Result<> check_regular(const struct stat& status, const std::string& path) {
  if (S_ISREG(status.st_mode)) return {};
  if (S_ISLNK(status.st_mode)) return changed(path);
  const std::string_view kind = S_ISDIR(status.st_mode)    ? "a directory"
                                : S_ISFIFO(status.st_mode) ? "a FIFO"
                                : S_ISSOCK(status.st_mode) ? "a socket"
                                                           : "a device";
  return fail(codes::fs_not_regular, base::concat(base::quote(path), " is ", kind, ", not a regular file"));
}

bool is_same_object(const struct stat& status, int descriptor) {
  struct stat other{};
  return fstat(descriptor, &other) == 0 && other.st_dev == status.st_dev && other.st_ino == status.st_ino;
}

std::int64_t change_time(const struct stat& status) {
  return status.st_ctim.tv_sec * 1'000'000'000LL + status.st_ctim.tv_nsec;
}

bool take_identity(int from, int to) {
  struct stat status{};
  if (fstat(from, &status) != 0 || fchown(to, status.st_uid, status.st_gid) != 0) return false;
  copy_attributes(from, to);
  return fchmod(to, status.st_mode & 07777) == 0;
}

/// Removes a name at the end of the scope, unless it is kept.
struct Provisional {
  const Directory& directory;
  std::string name;
  bool keep = false;
  ~Provisional() {
    if (!keep) directory.remove(name);
  }
};

}  // namespace

Result<Directory> Directory::open(const std::string& path) {
  base::Descriptor descriptor = open_directory_without_links(AT_FDCWD, path);
  if (!descriptor) return failure("open the directory", path);
  return Directory(std::move(descriptor), path);
}

bool Directory::is_in_place() const {
  struct stat status{};
  return lstat(path_.c_str(), &status) == 0 && is_same_object(status, descriptor_.get());
}

Result<Directory> Directory::make_directory(const std::string& name, unsigned permissions) const {
  std::string path = base::child_of(path_, name);
  if (mkdirat(descriptor_.get(), name.c_str(), permissions) != 0 && errno != EEXIST)
    return failure("make the directory", path);
  base::Descriptor child = open_directory_without_links(descriptor_.get(), name);
  if (!child) return failure("open the directory", path);
  return Directory(std::move(child), std::move(path));
}

Result<std::optional<OpenFile>> Directory::open_file(const std::string& name) const {
  const std::string path = base::child_of(path_, name);
  struct stat status{};
  if (fstatat(descriptor_.get(), name.empty() ? "." : name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno == ENOENT) return std::nullopt;
    return failure("open", path);
  }
  CORDON_TRY(check_regular(status, path));
  // Opened from here, these would show this process's own environment and memory, which commands cannot see.
  if (shows_processes(descriptor_.get())) {
    return fail(codes::fs_not_regular,
                base::quote(path) + " is a view of the kernel, not a stored file; use a command for it");
  }
  base::Descriptor file(openat(descriptor_.get(), name.c_str(), O_RDONLY | file_flags));
  if (!file || fstat(file.get(), &status) != 0) return failure("open", path);
  CORDON_TRY(check_regular(status, path));
  return OpenFile{std::move(file), static_cast<std::uint64_t>(status.st_size), change_time(status)};
}

Result<base::Descriptor> Directory::create_file(const std::string& name, unsigned permissions) const {
  const std::string path = base::child_of(path_, name);
  base::Descriptor file(
      openat(descriptor_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | file_flags, permissions));
  if (!file) return failure("create", path);
  return file;
}

void Directory::remove(const std::string& name) const {
  if (unlinkat(descriptor_.get(), name.c_str(), 0) != 0)
    unlinkat(descriptor_.get(), name.c_str(), AT_REMOVEDIR);
}

Result<> Directory::check_still(const std::string& name, const std::optional<OpenFile>& previous) const {
  struct stat status{};
  const bool exists = fstatat(descriptor_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
  const bool same = previous ? exists && is_same_object(status, previous->descriptor.get()) &&
                                   change_time(status) == previous->changed_at &&
                                   static_cast<std::uint64_t>(status.st_size) == previous->size
                             : !exists;
  if (!same) return changed(base::child_of(path_, name));
  return {};
}

Result<bool> Directory::replace(const std::string& name, std::string_view bytes,
                                const std::optional<OpenFile>& previous) const {
  const std::string path = base::child_of(path_, name);
  const int here = descriptor_.get();
  const std::string draft_name = ".cordon-" + base::random_name();
  const base::Descriptor file(
      openat(here, draft_name.c_str(), O_WRONLY | O_CREAT | O_EXCL | file_flags, previous ? 0600 : 0666));
  if (!file && previous && (errno == EACCES || errno == EROFS)) return false;
  if (!file) return failure("write", path);
  Provisional draft{*this, draft_name};
  if (!base::write_all(file.get(), bytes)) return failure("write", path);
  if (previous && !take_identity(previous->descriptor.get(), file.get())) return false;
  // Without this, a crash could leave an empty file where the old contents were.
  if (previous && fsync(file.get()) != 0) return failure("write", path);
  CORDON_TRY(check_still(name, previous));
  if (renameat(here, draft_name.c_str(), here, name.c_str()) != 0) {
    // A file that is mounted on its own, as containers do, cannot be renamed over.
    if (errno == EBUSY) return false;
    return failure("write", path);
  }
  draft.keep = true;
  return true;
}

Result<> Directory::overwrite(const std::string& name, std::string_view bytes,
                              const std::optional<OpenFile>& previous) const {
  const std::string path = base::child_of(path_, name);
  CORDON_TRY(check_still(name, previous));
  const base::Descriptor file =
      previous ? base::Descriptor(openat(descriptor_.get(), name.c_str(), O_WRONLY | file_flags))
               : CORDON_TRY(create_file(name, 0666));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return failure("write", path);
  if (previous && !is_same_object(status, previous->descriptor.get())) return changed(path);
  Provisional created{*this, name, previous.has_value()};

  // The part past the old end goes first, so that a full disk is met before any old byte is lost.
  const std::size_t overlap = std::min<std::size_t>(status.st_size, bytes.size());
  if (lseek(file.get(), overlap, SEEK_SET) < 0 || !base::write_all(file.get(), bytes.substr(overlap))) {
    const std::unexpected<Error> error = failure("write", path);
    CORDON_TRY(base::check(ftruncate(file.get(), status.st_size), "restore", path));
    return error;
  }
  if (lseek(file.get(), 0, SEEK_SET) < 0 || !base::write_all(file.get(), bytes.substr(0, overlap)) ||
      ftruncate(file.get(), bytes.size()) != 0) {
    return failure("write", path);
  }
  created.keep = true;
  return {};
}

Result<> Directory::store(const std::string& name, std::string_view bytes,
                          const std::optional<OpenFile>& previous, Storing storing) const {
  // A rename would get round the file's own permissions.
  if (previous && faccessat(descriptor_.get(), name.c_str(), W_OK, 0) != 0)
    return failure("write", base::child_of(path_, name));
  if (storing == Storing::atomic && CORDON_TRY(replace(name, bytes, previous))) return {};
  return overwrite(name, bytes, previous);
}

}  // namespace cordon::files
