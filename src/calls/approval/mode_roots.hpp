#pragma once

#include <vector>

#include "cordon/approval.hpp"
#include "cordon/confined_policy.hpp"

namespace cordon::approval {

/// What a grant of workspace-write makes writable, but for the cache directory. Empty for any other request.
[[nodiscard]] std::vector<PathRule> roots_opened_by_mode(const Escalation& escalation);

}  // namespace cordon::approval
