#include "execution/undo/posix/system_calls.hpp"

#include <fcntl.h>
#include <sys/stdio.h>
#include <sys/sysctl.h>

#include <array>
#include <cerrno>

#include "base/files.hpp"

namespace cordon::undo {
namespace {

bool rename_with(unsigned flag, int from_directory, const std::string& from, int to_directory,
                 const std::string& to) {
  if (renameatx_np(from_directory, from.c_str(), to_directory, to.c_str(), flag) == 0) return true;
  if (errno == ENOTSUP) errno = EINVAL;
  return false;
}

}  // namespace

bool rename_to_free_name(int from_directory, const std::string& from, int to_directory,
                         const std::string& to) {
  return rename_with(RENAME_EXCL, from_directory, from, to_directory, to);
}

bool exchange_names(const std::string& one, const std::string& other) {
  return rename_with(RENAME_SWAP, AT_FDCWD, one, AT_FDCWD, other);
}

std::string boot_identity() {
  std::array<char, 64> identity{};
  std::size_t size = identity.size() - 1;
  return sysctlbyname("kern.bootsessionuuid", identity.data(), &size, nullptr, 0) == 0 ? identity.data()
                                                                                       : base::random_name();
}

}  // namespace cordon::undo
