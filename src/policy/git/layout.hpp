#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cordon/error.hpp"
#include "policy/git/opening.hpp"

namespace cordon::policy::git {

/// Counts submodules and linked worktrees too. It bounds what a command can make every later launch pay.
inline constexpr std::size_t max_repositories = 2000;

/// What a protected path is to git. A `project_file` is cordon's, but git checks it out as it does a tracked
/// hook.
enum class Role { hooks, config, pointer, unreadable, project_file, other_system, other_work_tree };

struct LinkedWorktree {
  /// Its directory under `worktrees` in the repository.
  std::string record;
  /// Its `.git` file. Empty if the record names none.
  std::string pointer;
  bool is_locked = false;
};

struct KnownRepository {
  /// The common directory.
  std::string directory;
  std::set<std::string> work_trees;
  std::vector<LinkedWorktree> linked;
};

/// What the user's own git would later obey. Paths are link-free, but for a link that is itself protected.
struct Layout {
  Opening opening;
  /// Those in a writable root. Some may be absent.
  std::map<std::string, Role> control_paths;
  /// Those that only a linked worktree other than the workspace's own depends on. A command can make up a
  /// worktree, so nothing else may go when one does.
  std::set<std::string> of_other_worktrees;
  /// Control paths that a grant has left unprotected.
  std::map<std::string, Role> lifted;
  std::vector<KnownRepository> repositories;
};

/// Empty unless the path ends in `.git`.
[[nodiscard]] std::string work_tree_of(const std::string& dot_git);

/// The one that holds `path`, with its repository. That is null if there is none.
[[nodiscard]] std::pair<const KnownRepository*, std::string> innermost_work_tree(const Layout& layout,
                                                                                 const std::string& path);

/// Finds the repositories at and above each of `starts`, with their submodules and linked worktrees. Runs
/// nothing, and never searches a work tree. Fails with USAGE past a limit.
[[nodiscard]] Result<Layout> find_layout(const std::string& workspace, const std::vector<std::string>& starts,
                                         const std::vector<std::string>& writable);

}  // namespace cordon::policy::git
