#pragma once

#include "launcher/protocol/plan.hpp"

namespace cordon::sandbox {

/// Whether a launch of this plan will have the watch, as far as can be told before it.
[[nodiscard]] bool expects_watch(const protocol::Plan& plan);

}  // namespace cordon::sandbox
