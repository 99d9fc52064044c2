#pragma once

#include <functional>

#include "launcher/protocol/plan.hpp"

namespace cordon::launch_helpers {

/// Tells the keeper when the command has passed a limit: by a cgroup's events, or else by counting. Ends an
/// agent's command by itself. It fails only before it is `ready`.
[[nodiscard]] Result<> keep_limits(const protocol::Plan& plan,
                                   const std::function<void(const protocol::Strings&)>& ready);

}  // namespace cordon::launch_helpers
