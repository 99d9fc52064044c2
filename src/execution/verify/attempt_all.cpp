#include <cstdio>

#include "execution/verify/cases.hpp"

namespace cordon::verify {

void attempt_all(const std::string& outside, const std::string& inside) {
  for (const Case& each : system_cases()) std::printf("%s %d\n", each.name, attempt(each, outside, inside));
}

}  // namespace cordon::verify
