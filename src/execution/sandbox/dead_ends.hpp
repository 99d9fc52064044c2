#pragma once

#include <string>
#include <vector>

#include "cordon/confined_policy.hpp"
#include "execution/status/status.hpp"
#include "policy/tool_caches.hpp"

// Refusals for which any grant would be bad advice: it would not help, or would hand over data to be deleted.

namespace cordon::sandbox {

[[nodiscard]] bool is_removal(const protocol::Refusal& refusal);
/// The first refused removal of something hidden or outside the workspace, unless it is a lock, a socket, or
/// to be replaced. Null if there is none.
[[nodiscard]] const protocol::Refusal* deletion_in(const protocol::Status& status,
                                                   const ConfinedPolicy& confined,
                                                   const std::vector<policy::ToolCache>& caches);
/// The guarded path that keeps a directory above it in place, if that was the reason. Otherwise empty.
[[nodiscard]] std::string guard_below(const protocol::Refusal& refusal, const ConfinedPolicy& confined);
/// Empty if the command met none.
[[nodiscard]] std::string explain_dead_end(const protocol::Status& status, const ConfinedPolicy& confined,
                                           const std::vector<policy::ToolCache>& caches);

}  // namespace cordon::sandbox
