#pragma once

#include "launcher/protocol/plan.hpp"

namespace cordon::launcher {

/// Covers each of the plan's `undo_roots` with an overlay whose changes go to the `undo_store`. Call it in a
/// new mount namespace, before the view is built.
[[nodiscard]] Result<> divert_writes(const protocol::Plan& plan);

}  // namespace cordon::launcher
