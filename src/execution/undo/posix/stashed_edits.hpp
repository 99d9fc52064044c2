#pragma once

#include <string>
#include <vector>

#include "execution/undo/posix/draft.hpp"
#include "execution/undo/posix/findings.hpp"
#include "execution/undo/posix/scratch_git.hpp"
#include "execution/undo/posix/selection.hpp"

namespace cordon::undo {

/// An edit that `git stash` has put aside looks as if it had been taken back, and returns with the next pop.
/// So each file that the draft leaves as it is, and that a later stash holds, is a conflict.
void find_stashed_edits(const std::vector<Chosen>& changes, Draft& draft, ScratchGit& git,
                        const std::string& top, Findings& findings);

}  // namespace cordon::undo
