#include "base/linux/file_identity.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace cordon::base {

FileIdentity FileIdentity::of(const std::string& path, Links links) {
  struct statx file{};
  if (statx(AT_FDCWD, path.c_str(), links == Links::followed ? 0 : AT_SYMLINK_NOFOLLOW,
            STATX_BASIC_STATS | STATX_BTIME, &file) != 0)
    return {};
  const auto nanoseconds = [](const statx_timestamp& time) {
    return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
  };
  return {.mode = file.stx_mode,
          .device = file.stx_dev_minor,
          .inode = file.stx_ino,
          .born = nanoseconds(file.stx_btime),
          .written = nanoseconds(file.stx_mtime),
          .changed = nanoseconds(file.stx_ctime),
          .size = file.stx_size};
}

}  // namespace cordon::base
