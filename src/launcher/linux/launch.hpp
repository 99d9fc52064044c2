#pragma once

#include "launcher/protocol/plan.hpp"

namespace cordon::launcher {

/// Becomes the front, runs the plan to its end, and returns the status to exit with.
[[nodiscard]] int carry_out(const protocol::Plan& plan);

}  // namespace cordon::launcher
