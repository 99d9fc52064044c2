#pragma once

#include <vector>

#include "cordon/config.hpp"
#include "policy/config/table.hpp"

namespace cordon::config {

[[nodiscard]] std::vector<Preset> shipped_presets();
/// Adds each `[presets.NAME]` table.
void read_presets(const Table& tables, std::vector<Preset>& presets);

}  // namespace cordon::config
