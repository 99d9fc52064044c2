#pragma once

#include "cordon/confined_policy.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::sandbox {

/// Does nothing without `@home`. The plan has its roots, its hidden paths and its launcher already.
void plan_private_home(const ConfinedPolicy& confined, protocol::Plan& plan);

/// Points npm and git at copies of the user's settings, where they could read neither the files nor mounts
/// over those.
void plan_copies_of_settings(const ConfinedPolicy& confined, protocol::Plan& plan);

}  // namespace cordon::sandbox
