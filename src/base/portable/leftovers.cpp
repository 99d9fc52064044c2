#include "base/leftovers.hpp"

namespace cordon::base {

std::string in_state_directory(std::string_view /*name*/) {
  return "";
}

Descriptor list_as_temporary(const std::string& /*directory*/) {
  return {};
}

}  // namespace cordon::base
