#include <unistd.h>

#include <array>
#include <climits>

#include "base/environment.hpp"
#include "base/result.hpp"

namespace cordon::base {

namespace {

Result<std::string> read_own_executable() {
  std::array<char, PATH_MAX> path;
  const ssize_t length = readlink("/proc/self/exe", path.data(), path.size());
  if (length <= 0) return system_failure("find this program through", "/proc/self/exe");
  return std::string(path.data(), length);
}

}  // namespace

Result<std::string> own_executable() {
  static const Result<std::string> path = read_own_executable();
  return path;
}

}  // namespace cordon::base
