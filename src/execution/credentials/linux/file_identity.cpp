#include "execution/credentials/file_identity.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.hpp"

namespace cordon::credentials {

std::optional<FileIdentity> identity_of(const std::string& path) {
  struct statx found{};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME | STATX_CTIME, &found) != 0)
    return std::nullopt;
  const auto nanoseconds = [](const statx_timestamp& time) {
    return (std::int64_t{time.tv_sec} * 1'000'000'000) + time.tv_nsec;
  };
  FileIdentity identity{.changed = nanoseconds(found.stx_ctime)};
  // A device's number can change at a restart, and these two tell files apart without it.
  if ((found.stx_mask & STATX_BTIME) != 0 && found.stx_btime.tv_sec != 0)
    identity.name =
        base::concat(std::to_string(found.stx_ino), " ", std::to_string(nanoseconds(found.stx_btime)));
  return identity;
}

}  // namespace cordon::credentials
