#include "base/overlays.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdio>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace cordon::base {

const bool has_overlays = true;

// A user namespace maps only the user's own ids, and the kernel copies no file whose owner it cannot name.
bool can_copy_up(const std::string& directory) {
  struct stat status{};
  return stat(directory.c_str(), &status) == 0 && status.st_uid == geteuid() && status.st_gid == getegid();
}

std::optional<std::string> source_in_overlay(const std::string& layer, const std::string& path) {
  std::string upper = layer + "/upper";
  bool shows_host = true;
  for (const std::string_view name : split(path, '/')) {
    upper += concat("/", name);
    struct stat status{};
    if (lstat(upper.c_str(), &status) != 0)
      return shows_host && errno != ENOTDIR ? std::optional(path) : std::nullopt;
    const bool is_whiteout = S_ISCHR(status.st_mode) && status.st_rdev == 0;
    if (is_whiteout) return std::nullopt;
    // Whoever opens the result refuses links.
    if (S_ISLNK(status.st_mode)) return concat(layer, "/upper", path);
    char opaque = 0;
    if (lgetxattr(upper.c_str(), opaque_attribute, &opaque, 1) == 1 && opaque == 'y') shows_host = false;
  }
  return upper;
}

bool is_layer_in_use(const std::string& layer) {
  const Descriptor lock(open((layer + "/lock").c_str(), O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  struct flock whole{.l_type = F_RDLCK, .l_whence = SEEK_SET};
  return lock && fcntl(lock.get(), F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

bool move_idle_layer(const std::string& from, const std::string& to) {
  const Descriptor lock(
      open((from + "/lock").c_str(), O_WRONLY | O_CREAT | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC, 0200));
  const struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return lock && fcntl(lock.get(), F_OFD_SETLK, &whole) == 0 && rename(from.c_str(), to.c_str()) == 0;
}

}  // namespace cordon::base
