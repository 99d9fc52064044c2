#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cordon/confined_policy.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::sandbox {

/// While it lasts, the proxy may use the call's credentials.
class CallCredentials;

/// Fetches the values for the proxy, and has the plan give the command their stand-ins and the authority to
/// trust. `confined` was made from `given`, and `environment` is what the command would otherwise get. No
/// error holds a value.
[[nodiscard]] Result<std::shared_ptr<CallCredentials>> plan_credentials(
    const Policy& given, const ConfinedPolicy& confined, const std::vector<std::string>& environment,
    protocol::Plan& plan);
/// On the user's settings that the command goes without.
[[nodiscard]] std::vector<std::string> notes_of(const CallCredentials& call);

}  // namespace cordon::sandbox
