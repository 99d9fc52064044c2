#pragma once

#include <string>
#include <vector>

#include "cordon/confined_policy.hpp"

// Why a guarded path is guarded, in words for a person who is about to lift the guard.

namespace cordon::policy {

/// Empty for a rule that is no guard.
[[nodiscard]] std::string guard_reason(const ConfinedPolicy& confined, const PathRule& guard);

struct LiftedGuard {
  std::string path;
  std::string rule;
  std::string reason;
};

/// The guards that the paths of `widening` would lift.
[[nodiscard]] std::vector<LiftedGuard> guards_lifted_by(Policy policy, const Widening& widening);

}  // namespace cordon::policy
