#pragma once

#include <string>
#include <vector>

#include "launcher/protocol/plan.hpp"

namespace cordon::protocol {

/// The launcher followed by the plan's arguments.
[[nodiscard]] std::vector<std::string> launcher_argv(Plan plan);

}  // namespace cordon::protocol
