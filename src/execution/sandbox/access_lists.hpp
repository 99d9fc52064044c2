#pragma once

#include <string>

#include "cordon/confined_policy.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::sandbox {

/// The directory that lists the lasting entries of windows-acl. A user has one, wherever sessions are kept.
[[nodiscard]] Result<std::string> entry_ledger();

/// Adds what only windows-acl needs to a plan that has its roots.
[[nodiscard]] Result<> plan_access_lists(const ConfinedPolicy& confined, protocol::Plan& plan);

}  // namespace cordon::sandbox
