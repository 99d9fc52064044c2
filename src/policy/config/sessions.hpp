#pragma once

#include "cordon/config.hpp"
#include "policy/config/table.hpp"

namespace cordon::config {

/// `[sessions]` and `[escalation]`.
void read_sessions(const Table& root, Config& config);

}  // namespace cordon::config
