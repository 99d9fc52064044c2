#pragma once

#include "base/text.hpp"
#include "cordon/policy.hpp"

namespace cordon::policy {

/// Whatever acts on this machine checks this first, so that a target's call is never made here instead.
[[nodiscard]] inline Result<> check_is_for_this_machine(const Policy& policy) {
  if (policy.target.empty()) return {};
  return fail(codes::usage, base::concat("the policy is for ", base::inert(policy.target),
                                         ", and this works only on this machine"));
}

}  // namespace cordon::policy
