#pragma once

#include <map>
#include <set>

#include "cordon/changes.hpp"
#include "launcher/journal/step.hpp"

namespace cordon::undo {

inline constexpr std::string_view scan_caveat =
    "without the watch, cordon cannot tell whose a change is, so this includes whatever anyone changed while "
    "the "
    "command ran";

/// The net effect of changes that came one after another.
class ChangeList {
 public:
  void add(const journal::Change& change);
  /// For a caller who knows the net effect already.
  void add(ChangedPath next, bool is_directory);
  /// Leaves `step`, `complete` and `reason` to the caller.
  [[nodiscard]] Changes summary(std::size_t max_paths) const;

 private:
  /// What has a name now.
  struct Holder {
    /// Its path at first. Empty if it is new.
    std::string origin;
    bool is_directory = false;
    bool is_moved = false;
    bool is_edited = false;
  };
  using Holders = std::map<std::string, Holder>;

  [[nodiscard]] std::string origin_of(const std::string& path) const;
  [[nodiscard]] Holder& holder_at(const std::string& path, bool is_directory);
  [[nodiscard]] Holders take_tree(const std::string& path, bool is_directory);

  Holders holders_;
  /// By their paths at first.
  std::set<std::string> deleted_;
};

/// Of changes from several steps, in any order.
[[nodiscard]] Changes net_effect(std::vector<journal::Change> changes, std::size_t max_paths);

/// Whether it lies below a `.git` directory.
[[nodiscard]] bool is_in_git(std::string_view path);
/// Whether this file, in an agent's own worktree, has the same bytes as the project's.
[[nodiscard]] bool is_a_worktrees_copy(const std::string& path);
/// Whether the mode, owner, attributes or time differ.
[[nodiscard]] bool changes_metadata(const journal::Change& change);
[[nodiscard]] bool is_empty(const Changes& changes);

/// Such as "2 modified, 212 deleted".
[[nodiscard]] std::string describe_counts(const Changes& changes);
/// One line for each path, and one for all of git's.
[[nodiscard]] std::string list_changes(const Changes& changes, std::string_view workspace);
/// Relative, if it lies in the workspace.
[[nodiscard]] std::string_view shown_path(std::string_view path, std::string_view workspace);
/// Empty if `runs_outside` is.
[[nodiscard]] std::string note_on_runs_outside(const Changes& changes, std::string_view workspace);

}  // namespace cordon::undo
