#include "base/files.hpp"

namespace cordon::base {

// Only trying tells what an access list allows.
bool can_create_in(const std::string& directory) {
  return can_enter_directory(directory);
}

}  // namespace cordon::base
