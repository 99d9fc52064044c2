#pragma once

#include "execution/undo/posix/draft.hpp"
#include "execution/undo/posix/findings.hpp"
#include "execution/undo/posix/selection.hpp"

namespace cordon::undo {

/// A SQLite database and its logs go back together or not at all, and never under a process that has them
/// open. Call this when the changes have been taken back in the draft.
void keep_databases_whole(const std::vector<Chosen>& changes, Draft& draft, Findings& findings);

}  // namespace cordon::undo
