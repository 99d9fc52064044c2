#include "execution/files/posix/directory_calls.hpp"

#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>

#include "base/text.hpp"

namespace cordon::files {
namespace {

constexpr int directory_flags = O_PATH | O_DIRECTORY | O_CLOEXEC;

}  // namespace

base::Descriptor open_directory_without_links(int start, const std::string& path) {
  const open_how how{.flags = directory_flags, .resolve = RESOLVE_NO_SYMLINKS};
  base::Descriptor directory(syscall(SYS_openat2, start, path.c_str(), &how, sizeof how));
  // Kernels before 5.6 lack the call, and older container profiles refuse it.
  if (!directory && (errno == ENOSYS || errno == EPERM)) return walk(start, path, directory_flags);
  return directory;
}

bool shows_processes(int directory) {
  struct statfs filesystem{};
  return fstatfs(directory, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
}

void copy_attributes(int from, int to) {
  // The new file may have inherited an access list that the old one did not have.
  fremovexattr(to, "system.posix_acl_access");
  std::string names(XATTR_LIST_MAX, '\0');
  names.resize(std::max<ssize_t>(flistxattr(from, names.data(), names.size()), 0));
  std::string value(XATTR_SIZE_MAX, '\0');
  for (const std::string_view listed : base::split(names, '\0')) {
    const std::string name(listed);
    // A write drops file capabilities, and new contents must not get them this way either.
    if (name == "security.capability") continue;
    const ssize_t size = fgetxattr(from, name.c_str(), value.data(), value.size());
    if (size >= 0) fsetxattr(to, name.c_str(), value.data(), size, 0);
  }
}

}  // namespace cordon::files
