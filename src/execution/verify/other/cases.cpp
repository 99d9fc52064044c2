#include "execution/verify/posix/cases.hpp"

#include "execution/verify/posix/attributes.hpp"

namespace cordon::verify {

std::vector<Case> system_cases() {
  return posix_cases_and({});
}

// POSIX has neither flags nor extended attributes.

void tag(const std::string& /*path*/) {}

std::string attributes_of(const std::string& /*path*/) {
  return "";
}

}  // namespace cordon::verify
