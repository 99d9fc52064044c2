#include "base/leftovers.hpp"

namespace cordon::base {

std::string leftovers_ledger() {
  return "";
}

Descriptor list_as_temporary(const std::string& /*directory*/) {
  return {};
}

}  // namespace cordon::base
