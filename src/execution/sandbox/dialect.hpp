#pragma once

#include "cordon/sandbox.hpp"
#include "launcher/protocol/backend.hpp"

namespace cordon::sandbox {

/// Only `denial_signatures` and `runner_failure_rules`: how `backend` sounds on stderr.
[[nodiscard]] ConfinedArgv dialect_of(protocol::Backend backend, const ProviderSettings& settings);

}  // namespace cordon::sandbox
