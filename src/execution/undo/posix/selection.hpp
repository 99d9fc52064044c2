#pragma once

#include "execution/undo/posix/stored_step.hpp"

namespace cordon::undo {

/// A change that is to be taken back.
struct Chosen {
  const StoredStep* step = nullptr;
  Change change;
};

/// Later commits may need the objects that the changes added to a repository that was there before them.
void leave_git_objects(std::vector<Chosen>& changes);

/// Keeps what concerns `paths`, or everything if there are none, and nothing that concerns `except`. Both
/// names of something that moved count as one, and so do the files of a database.
void keep_only(std::vector<Chosen>& changes, const std::vector<std::string>& paths,
               const std::vector<std::string>& except);

}  // namespace cordon::undo
