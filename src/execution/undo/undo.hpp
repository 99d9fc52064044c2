#pragma once

#include <functional>
#include <memory>

#include "cordon/confined_policy.hpp"
#include "cordon/outcome.hpp"
#include "execution/status/status.hpp"

// Undo on this machine. The watch saves what a command is about to change (launcher/journal), and this layer
// plans that, reports it, and restores from it. Without the watch, this layer scans instead.

namespace cordon {
/// For `base/codec.hpp`.
constexpr auto last_of(ChangedPath::Kind /*kind*/) {
  return ChangedPath::Kind::moved;
}
}  // namespace cordon

namespace cordon::undo {

/// The host's part in recording one call: it files the steps that the watch reports, and prunes the store.
class Recording;

/// Has the watch record the command. Null if that cannot be done.
[[nodiscard]] std::shared_ptr<Recording> plan_recording(const ConfinedPolicy& confined, protocol::Plan& plan);
/// For a command that will have no watch: it scans now, and again for the report. `confined` is null under
/// full access. Null if that cannot be done.
[[nodiscard]] std::shared_ptr<Recording> begin_scan(const Policy& policy, const ConfinedPolicy* confined);
/// Records into a store of its own. Fails if the command's writes could reach the disk.
[[nodiscard]] Result<std::shared_ptr<Recording>> plan_dry_run(const ConfinedPolicy& confined,
                                                              protocol::Plan& plan);

/// For the launcher's reports so far. Does not wait for the disk.
void note_progress(Recording& recording, const protocol::Status& status);
/// `confined` is null under full access. The notes leave it to the caller to name the `judged` paths.
[[nodiscard]] Changes report_changes(const ConfinedPolicy* confined, Recording* recording,
                                     const protocol::Status& status, const std::vector<std::string>& judged);

/// Whether overwriting what git has no copy of may be an accident.
enum class Losses { worth_a_note, intended };

/// Does `write`, which changes the file at this link-free path and may make its parents, as a step.
[[nodiscard]] Changes record_write(const Policy& policy, const ConfinedPolicy* confined,
                                   const std::string& path, const std::function<void()>& write,
                                   Losses losses);

// As the Runner's methods. The steps are those of the project that `policy.workspace` lies in.
[[nodiscard]] Result<std::vector<Step>> history(const Policy& policy, const HistoryQuery& query);
[[nodiscard]] Result<ChosenSteps> changes(const Policy& policy, const StepChoice& choice,
                                          std::size_t max_paths);
[[nodiscard]] Result<UndoResult> restore(const Policy& policy, const UndoRequest& request);
/// Drops from the whole store what has expired or can be made again. With `force`, also every step of this
/// project that is not running.
[[nodiscard]] Result<PruneResult> prune(const Policy& policy, bool force);

/// For steps that have ended with no call there to see it. Gives what a person must be told.
[[nodiscard]] std::vector<std::string> keep_to_limits(const HistorySettings& settings);

/// The top of the project whose steps count in this directory, or else the directory.
[[nodiscard]] std::string workspace_with_steps(const HistorySettings& settings, const std::string& directory);

struct Difference {
  /// The paths whose contents are not at hand.
  std::vector<std::string> left_out;
};
/// Gives `take` the lines that the steps changed, as git's unified diff, in pieces that end with a line.
[[nodiscard]] Result<Difference> diff(const Policy& policy, const StepChoice& choice,
                                      const std::function<void(std::string_view)>& take);

}  // namespace cordon::undo
