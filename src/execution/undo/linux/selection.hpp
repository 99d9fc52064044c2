#pragma once

#include "execution/undo/linux/store.hpp"

// Which of a step's entries a restore is to act on. The others are marked as unchanged, or dropped.

namespace cordon::undo {

/// Later commits may need the objects that a step added to a repository, so those stay.
void leave_git_objects(std::vector<Entry>& entries);

/// Keeps what lies in `paths`, and what cannot be restored apart from it: both ends of a move, the other
/// names of a file, and deleted directories above.
void keep_only(std::vector<Entry>& entries, std::vector<std::string> paths);

}  // namespace cordon::undo
