#pragma once

#include "cordon/tool_settings.hpp"
#include "policy/config/table.hpp"

namespace cordon::config {

/// Reads `[tools]`, `[shell]`, `[secrets]` and `[[hooks]]`.
[[nodiscard]] ToolSettings read_tool_settings(const Table& root, std::chrono::milliseconds grace);

}  // namespace cordon::config
