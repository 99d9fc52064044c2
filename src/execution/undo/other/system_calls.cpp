#include "execution/undo/posix/system_calls.hpp"

#include <cerrno>

#include "base/files.hpp"

namespace cordon::undo {

bool rename_to_free_name(int /*from_directory*/, const std::string& /*from*/, int /*to_directory*/,
                         const std::string& /*to*/) {
  errno = EINVAL;
  return false;
}

bool exchange_names(const std::string& /*one*/, const std::string& /*other*/) {
  errno = EINVAL;
  return false;
}

// With no telling, each scan copies afresh.
std::string boot_identity() {
  return base::read_file("/proc/sys/kernel/random/boot_id", 64).value_or(base::random_name());
}

}  // namespace cordon::undo
