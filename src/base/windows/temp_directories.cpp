#include "base/temp_directories.hpp"

namespace cordon::base {

std::vector<std::string> host_temp_directories() {
  return {};
}

}  // namespace cordon::base
