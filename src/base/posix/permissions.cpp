#include <unistd.h>

#include "base/files.hpp"

namespace cordon::base {

bool can_create_in(const std::string& directory) {
  return can_enter_directory(directory) && access(directory.c_str(), W_OK) == 0;
}

}  // namespace cordon::base
