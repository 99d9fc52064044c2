#pragma once

#include <string>

#include "cordon/confined_policy.hpp"
#include "cordon/outcome.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::sandbox {

/// Does nothing without `@home`. The plan has its roots, its hidden paths and its launcher already.
void plan_private_home(const ConfinedPolicy& confined, protocol::Plan& plan);

/// Points npm and git at copies of the user's settings, where they could read neither the files nor mounts
/// over those.
void plan_copies_of_settings(const ConfinedPolicy& confined, protocol::Plan& plan);

/// Takes back what the launcher cannot know to be short of `enforced`. Returns the reason, if there is one.
std::string discount_exposed_home(const ConfinedPolicy& confined, GuardReport& guards);

}  // namespace cordon::sandbox
