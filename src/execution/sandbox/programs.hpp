#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cordon/sandbox.hpp"
#include "launcher/protocol/plan.hpp"

// Whatever sets up confinement runs unconfined, so it must never be something that a command put there.

namespace cordon::sandbox {

/// Where the launcher is, or was expected to be.
[[nodiscard]] std::string find_launcher(const ProviderSettings& settings);

[[nodiscard]] std::string find_bubblewrap(const ProviderSettings& settings,
                                          const std::vector<std::string>& untrusted);

/// The absolute path of the shared library that holds this code. Absent if the program itself holds it.
[[nodiscard]] std::optional<std::string> own_library();

/// Has the plan keep commands from changing it.
void guard_program(const std::string& program, protocol::Plan& plan);

/// The `cordon` that acts for processes which outlast their host. The plan then keeps them from changing it.
/// Empty if there is none.
[[nodiscard]] std::string reserve_own_program(protocol::Plan& plan);

}  // namespace cordon::sandbox
