#pragma once

#include "cordon/confined_policy.hpp"
#include "cordon/outcome.hpp"

namespace cordon::sandbox {

/// Adds to a finished command's notes what its grants and its advice do to git's protection, and what git has
/// left half done.
void explain_git(const ConfinedPolicy& confined, SandboxFacts& facts);

}  // namespace cordon::sandbox
