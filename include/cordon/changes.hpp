#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon {

namespace codes {
inline constexpr std::string_view undo_unavailable = "UNDO_UNAVAILABLE";
inline constexpr std::string_view no_such_step = "NO_SUCH_STEP";
inline constexpr std::string_view undo_conflict = "UNDO_CONFLICT";
}  // namespace codes

inline constexpr std::size_t max_listed_changes = 100;

/// Where steps are kept for undo, and how much of them.
struct HistorySettings {
  /// Must lie in one of `Policy::trusted`.
  std::string directory;
  /// For all workspaces together.
  std::uint64_t max_bytes = std::uint64_t{4} << 30;
  /// The largest file that is copied.
  std::uint64_t max_file_bytes = std::uint64_t{256} << 20;
  std::chrono::hours max_age{14 * 24};
  /// For each workspace.
  std::uint64_t max_steps = 1000;
  /// Writable paths that steps leave out, as they do temp areas and caches.
  std::vector<std::string> skipped;
  /// How the history shows a call. A Runner fills these in.
  std::string label;
  std::string session;
  /// For a call that is a whole agent: each command that it starts in a process group of its own is a step.
  bool step_for_each_command = false;
  /// Pairs of the text that the agent puts before a command and after it, which labels leave out.
  std::vector<std::string> command_wrapper;
};

struct ChangedPath {
  enum class Kind { created, modified, deleted, moved };

  std::string path;
  Kind change = Kind::modified;
  /// Where a moved one was. What lies in a moved directory is not listed, unless it changed too.
  std::string from;
};

[[nodiscard]] std::string_view to_string(ChangedPath::Kind kind);

/// What a call did in the workspace, its repository and the granted paths.
struct Changes {
  /// Absent if nothing changed, and in a dry run.
  std::optional<std::uint64_t> step;
  /// Set if a long call was cut into several steps, of which `step` is the last.
  std::optional<std::uint64_t> first_step;
  bool dry_run = false;
  std::uint64_t created = 0;
  std::uint64_t modified = 0;
  std::uint64_t deleted = 0;
  std::uint64_t moved = 0;
  /// Every change was seen, and can be taken back. Otherwise `reason` says why not.
  bool complete = false;
  std::string reason;
  std::vector<ChangedPath> paths;
  std::uint64_t paths_omitted = 0;
  /// The changed paths that something outside the sandbox will later run or obey.
  std::vector<std::string> runs_outside;
  /// What a person or a model should be told, one sentence each. Usually there is nothing.
  std::vector<std::string> notes;
};

struct Step {
  std::uint64_t number = 0;
  std::chrono::system_clock::time_point ended;
  /// The command, the file operation, or what was undone.
  std::string label;
  std::string session;
  bool undone = false;
  Changes changes;
};

struct UndoRequest {
  /// Absent: the newest step that is not undone, or for `redo` the one that was undone last.
  std::optional<std::uint64_t> step;
  /// Also every later step.
  bool since = false;
  bool redo = false;
  /// Only what lies in these absolute, link-free paths.
  std::vector<std::string> paths;
  /// Also where a path has changed since. What that overwrites is saved, like everything else.
  bool force = false;
  /// For a model: only steps of the Runner's session, and only paths that its policy may write.
  bool own_steps_only = false;
};

struct UndoResult {
  /// The paths that have changed since `blocked_step`. If there are any, nothing was done.
  std::vector<std::string> conflicts;
  std::uint64_t blocked_step = 0;
  /// The steps that were taken back or put back, newest first.
  std::vector<Step> steps;
  /// What doing so changed.
  Changes changes;
  /// One sentence for each thing that did not come back as it was.
  std::vector<std::string> not_restored;
};

}  // namespace cordon
