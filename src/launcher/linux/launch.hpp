#pragma once

#include "launcher/linux/supervise/early_keeper.hpp"

namespace cordon::launcher {

/// Becomes the front, runs the plan to its end, and returns the status to exit with.
[[nodiscard]] int carry_out(protocol::Plan plan, EarlyKeeper& early);

}  // namespace cordon::launcher
