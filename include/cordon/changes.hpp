#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/error.hpp"

namespace cordon {

inline constexpr std::size_t max_listed_changes = 100;

/// Where steps are kept for undo, and how much of them.
struct HistorySettings {
  /// Must lie in one of `Policy::trusted`.
  std::string directory;
  /// For all projects together.
  std::uint64_t max_bytes = std::uint64_t{4} << 30;
  /// The largest file that is copied.
  std::uint64_t max_file_bytes = std::uint64_t{256} << 20;
  std::chrono::hours max_age{14 * 24};
  /// For each project.
  std::uint64_t max_steps = 1000;
  /// Writable paths that steps leave out, as they do temp areas and caches.
  std::vector<std::string> skipped;
  /// How the history shows a call. A Runner fills these in.
  std::string label;
  std::string session;
  /// The agent's name, for a call that is a whole agent. Each command that it starts is then a step.
  std::string agent;
  /// Pairs of the text that the agent puts before a command and after it, which labels leave out.
  std::vector<std::string> command_wrapper;
  /// Without the watch, nothing is saved of a writable directory that holds more names than this.
  std::uint64_t max_scanned_names = 250'000;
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
  /// Set if these are several steps, such as an agent's, of which `step` is the last. Others' steps may lie
  /// between the two.
  std::optional<std::uint64_t> first_step;
  bool dry_run = false;
  std::uint64_t created = 0;
  std::uint64_t modified = 0;
  std::uint64_t deleted = 0;
  std::uint64_t moved = 0;
  /// Changed paths inside a `.git` directory. The four counts leave them out, and `paths` has them last.
  std::uint64_t in_git = 0;
  /// Every change was seen, and can be taken back. Otherwise `reason` says why not.
  bool complete = false;
  std::string reason;
  std::vector<ChangedPath> paths;
  std::uint64_t paths_omitted = 0;
  /// The changed paths that something outside the sandbox will later run or obey.
  std::vector<std::string> runs_outside;
  /// What a person or a model should be told, one sentence each. Usually there is nothing.
  std::vector<std::string> notes;
  /// They come from a scan before the call and one after it, so they include what anyone else did meanwhile.
  bool scanned = false;
};

struct Step {
  std::uint64_t number = 0;
  /// For one that is running, when it last changed something.
  std::chrono::system_clock::time_point ended;
  /// The command, the file operation, or what was undone.
  std::string label;
  std::string session;
  bool undone = false;
  Changes changes;
  /// Its command has not ended, so it may grow.
  bool running = false;
  /// How many files it may still be writing. A change to any other is no longer taken for its own.
  std::uint64_t writing = 0;
  /// The agent that ran it, or empty.
  std::string agent;
  /// Which prompt of the session it belongs to, from 1, and how that begins. 0 if the agent did not say.
  std::uint64_t prompt = 0;
  std::string prompt_text;
  /// Which of the agent's commands it is, as the session's log numbers them. Otherwise 0.
  std::uint64_t command = 0;
};

struct HistoryQuery {
  /// Only steps that changed something in one of these absolute, link-free paths.
  std::vector<std::string> paths;
  /// Only this session's.
  std::string session;
  /// Only so many of the newest.
  std::size_t limit = SIZE_MAX;
};

/// Both ends are included.
struct StepRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

/// With nothing set, the newest step that is not undone.
struct StepChoice {
  /// One step has the same number at both ends, and `--since` has UINT64_MAX as the last.
  std::vector<StepRange> ranges;
  /// Only this session's steps: all of them, unless something else here picks some.
  std::string session;
  /// The steps of the last prompt that is not undone.
  bool prompt = false;
};

/// Several steps, and their net effect.
struct ChosenSteps {
  /// Newest first.
  std::vector<Step> steps;
  Changes changes;
};

struct UndoRequest {
  /// Absent: the newest step that is not undone, or for `redo` the undo that came last.
  std::optional<std::uint64_t> step;
  /// Takes back the whole of the undo that took back `step`.
  bool redo = false;
  /// Only what lies in these absolute, link-free paths.
  std::vector<std::string> paths;
  /// Also where a later change is in the way. What that overwrites is saved, like everything else.
  bool force = false;
  /// For a model: only steps of the Runner's session, and only paths that its policy may write.
  bool own_steps_only = false;
  /// In place of `step`, or besides it. They all go back as one step.
  StepChoice steps;
  /// Nothing that lies in these absolute, link-free paths.
  std::vector<std::string> except;
  /// Gives the same result, and changes nothing.
  bool preview = false;
  /// The same, but only if a step comes from a scan, which the result's `changes.scanned` then says.
  bool preview_if_scanned = false;
};

struct UndoResult {
  /// Every path where a later change is in the way. If there are any, nothing was done.
  std::vector<std::string> conflicts;
  /// The newest step that one of them blocks.
  std::uint64_t blocked_step = 0;
  /// The steps that were taken back or put back, newest first.
  std::vector<Step> steps;
  /// What doing so changed. Its `notes` say what else a person should know.
  Changes changes;
  /// One sentence for each thing that did not come back as it was.
  std::vector<std::string> not_restored;
  /// For each of `conflicts`, words to follow it, such as "has changed in the same lines".
  std::vector<std::string> conflict_reasons;
  /// False if `force` would not get past all of them.
  bool can_force = true;
  /// Files that keep a later edit.
  std::vector<std::string> merged;
  /// Paths whose later changes `force` has overwritten.
  std::vector<std::string> overwritten;
};

/// What `Runner::prune` did.
struct PruneResult {
  struct Kept {
    std::string project;
    std::uint64_t steps = 0;
    std::uint64_t bytes = 0;
  };

  std::uint64_t freed_bytes = 0;
  /// What the store still holds, largest first.
  std::vector<Kept> kept;
};

}  // namespace cordon
