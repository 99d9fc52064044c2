#pragma once

#include "execution/undo/posix/draft.hpp"
#include "execution/undo/posix/scratch_git.hpp"

namespace cordon::undo {

/// Gives a file that has the contents of `older` together with the later edit. `path` tells git's index and
/// config from text. The error's message is words to follow the path.
[[nodiscard]] Result<std::string> merge(ScratchGit& git, const std::string& path, const LaterEdit& edit,
                                        const std::string& older);

}  // namespace cordon::undo
