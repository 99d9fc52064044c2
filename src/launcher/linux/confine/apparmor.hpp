#pragma once

#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {

/// Where AppArmor restricts user namespaces, the launcher has a profile that allows them, and whatever it
/// starts would inherit that. This gives it up, and fails if it cannot tell whether it has it. `proc` is a
/// /proc that can be written to.
[[nodiscard]] Result<> leave_apparmor_profile(int proc);

}  // namespace cordon::launcher
