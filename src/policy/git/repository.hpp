#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/path.hpp"

namespace cordon::policy::git {

/// A repository as git would find it. Paths are link-free.
struct Repository {
  /// Holds HEAD and the index. Empty if a pointer leads nowhere.
  std::string directory;
  /// Holds the objects, the hooks and the config: the same, but for a linked worktree.
  std::string common;
  /// Where it was found. Empty if it was found as a bare one.
  std::string work_tree;
  /// The `.git` file or link that leads to it, if any.
  std::string pointer;
  /// The other links on the way to it.
  std::vector<std::string> links;
};

/// Where the path in a `.git`, `gitdir` or `commondir` file leads from `directory`. The path is empty if
/// there is none.
[[nodiscard]] base::ResolvedPath follow_pointer(const std::string& file, const std::string& directory,
                                                std::string_view prefix = "");

/// The repository whose work tree starts at `directory`. A damaged one counts, since a command could damage
/// it in one run and mend it in the next.
[[nodiscard]] std::optional<Repository> repository_of_work_tree(const std::string& directory);
/// The repository that is `directory` itself.
[[nodiscard]] std::optional<Repository> bare_repository(const std::string& directory);
/// The one that GIT_DIR names, for a command that starts in `directory`.
[[nodiscard]] std::optional<Repository> repository_in_environment(const std::string& directory);

}  // namespace cordon::policy::git
