#pragma once

#include "execution/undo/posix/draft.hpp"
#include "execution/undo/posix/findings.hpp"
#include "execution/undo/posix/selection.hpp"

namespace cordon::undo {

/// git's HEAD, branches and packed refs mean something only together. This finds where taking back one of
/// them would not fit what has since been done to another. Call it when the changes have been taken back in
/// the draft.
void keep_branches_whole(const std::vector<Chosen>& changes, Draft& draft, Findings& findings);

}  // namespace cordon::undo
