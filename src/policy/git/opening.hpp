#pragma once

#include <string>
#include <vector>

#include "policy/git/repository.hpp"

namespace cordon::policy::git {

/// Whether the workspace's repository, where it lies outside the writable roots, becomes one.
struct Opening {
  enum class Reason {
    /// There is no repository, or it is writable already.
    not_needed,
    linked_work_tree,
    tracked_subdirectory,
    // The rest leave it closed.
    untracked_subdirectory,
    holds_home,
    unproven_pointer,
    /// Its objects would show what the hide guard covers.
    hidden,
  };

  Reason reason = Reason::not_needed;
  std::string directory;
  std::string work_tree;
  /// The other worktrees that lie in the directory, as those of a bare repository may.
  std::vector<std::string> neighbours;

  [[nodiscard]] bool is_open() const {
    return reason == Reason::linked_work_tree || reason == Reason::tracked_subdirectory;
  }
};

/// The one that git would use in the link-free `workspace`.
[[nodiscard]] std::optional<Repository> nearest_repository(const std::string& workspace);

/// Whether the index lists the link-free `path`, or a file below it.
[[nodiscard]] bool is_tracked(const Repository& repository, const std::string& path);

/// Everything in `writable` may have been written by a command, and so proves nothing.
[[nodiscard]] Opening find_opening(const std::string& workspace, const std::vector<std::string>& writable);

/// `writable`, and the shared places that an earlier command may have had even if this one does not.
[[nodiscard]] std::vector<std::string> with_shared_places(std::vector<std::string> writable);

}  // namespace cordon::policy::git
