#pragma once

#include <map>

#include "cordon/changes.hpp"
#include "launcher/journal/step.hpp"

namespace cordon::undo {

/// The net effect of changes that came one after another.
class ChangeList {
 public:
  void add(const std::vector<journal::Entry>& step);
  void add(ChangedPath next, bool is_directory = false);
  /// Leaves `step`, `complete` and `reason` to the caller.
  [[nodiscard]] Changes summary(std::size_t max_paths) const;

 private:
  struct Listed {
    ChangedPath::Kind change;
    std::string from;
    bool is_directory;
  };
  std::map<std::string, Listed> paths_;
};

/// Such as "2 modified, 212 deleted".
[[nodiscard]] std::string describe_counts(const Changes& changes);
/// One line for each path.
[[nodiscard]] std::string list_changes(const Changes& changes, std::string_view workspace);
/// Relative, if it lies in the workspace.
[[nodiscard]] std::string_view shown_path(std::string_view path, std::string_view workspace);
/// Empty if `runs_outside` is.
[[nodiscard]] std::string note_on_runs_outside(const Changes& changes, std::string_view workspace);

}  // namespace cordon::undo
