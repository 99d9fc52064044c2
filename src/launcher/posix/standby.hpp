#pragma once

#include <string>
#include <vector>

#include "cordon/error.hpp"

namespace cordon::launcher {

/// For a launcher that was started ahead of its call: waits for that, enters its directory, and returns the
/// arguments that it would have been started with.
[[nodiscard]] Result<std::vector<std::string>> await_briefing();

}  // namespace cordon::launcher
