#pragma once

#include <set>

#include "execution/undo/posix/scratch_git.hpp"

namespace cordon::undo {

/// Those of the paths that a `.gitignore` at or below `top` names. None if git cannot say.
[[nodiscard]] std::set<std::string> ignored_among(const std::vector<std::string>& paths, ScratchGit& git,
                                                  const std::string& top);

}  // namespace cordon::undo
