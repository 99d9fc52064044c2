#pragma once

#include <string>
#include <vector>

#include "launcher/protocol/plan.hpp"

namespace cordon::protocol {

/// The plan's view of the filesystem in bubblewrap's grammar, for bubblewrap and for an operator's runner.
[[nodiscard]] std::vector<std::string> bubblewrap_flags(const Plan& plan, const Strings& home_flags = {});

}  // namespace cordon::protocol
