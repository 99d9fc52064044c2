#pragma once

#include <string>
#include <vector>

#include "cordon/sandbox.hpp"
#include "launcher/protocol/plan.hpp"
#include "policy/tool_caches.hpp"

namespace cordon::sandbox {

/// The backends that `settings` permit, best first. Empty on a system that has none.
[[nodiscard]] Result<std::vector<protocol::Backend>> backend_chain(const ProviderSettings& settings);

/// The launcher's instructions for `argv` under `policy`, with the whole chain. For an operator's runner the
/// plan's argv is the runner's. `environment` is what the command would otherwise get.
[[nodiscard]] Result<protocol::Plan> make_plan(const std::vector<std::string>& argv,
                                               const ConfinedPolicy& policy, const ProviderSettings& settings,
                                               const std::vector<std::string>& environment,
                                               std::vector<policy::ToolCache>* caches = nullptr);

/// Supervision without confinement. Takes only a danger-full-access policy.
[[nodiscard]] Result<protocol::Plan> make_full_access_plan(const std::vector<std::string>& argv,
                                                           const Policy& policy);

}  // namespace cordon::sandbox
