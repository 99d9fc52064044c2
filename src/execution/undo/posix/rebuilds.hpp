#pragma once

#include "execution/undo/posix/draft.hpp"
#include "execution/undo/posix/scratch_git.hpp"
#include "execution/undo/posix/tree_search.hpp"

namespace cordon::undo {

/// `make` and its like rebuild only what is older than its source. If a file that stays may have been built
/// after `since`, this gives the present time to each source that the draft puts in place. Tools' output
/// keeps its old time, which is what gets that rebuilt.
void provoke_rebuilds(Draft& draft, ScratchGit& git, TreeSearch& tree, const std::string& top,
                      std::int64_t since);

}  // namespace cordon::undo
