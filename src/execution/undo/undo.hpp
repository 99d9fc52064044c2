#pragma once

#include <functional>
#include <memory>

#include "cordon/confined_policy.hpp"
#include "cordon/outcome.hpp"
#include "launcher/protocol/messages.hpp"

// Undo on this machine. The watch saves what a command is about to change (launcher/journal), and this layer
// plans that, reports it, and restores from it.

namespace cordon::undo {

/// Has the watch record the command, if that can be done.
void plan_recording(const ConfinedPolicy& confined, protocol::Plan& plan);

/// A store of its own for one dry run, which goes away with this.
class DryRun;
/// Fails if the command's writes could reach the disk.
[[nodiscard]] Result<std::shared_ptr<DryRun>> plan_dry_run(const ConfinedPolicy& confined,
                                                           protocol::Plan& plan);

/// Sets `outcome.changes`. `confined` is null under full access.
void report_changes(const ConfinedPolicy* confined, const protocol::Plan& plan,
                    const protocol::Status& status, Outcome& outcome);

/// Whether overwriting what git has no copy of may be an accident.
enum class Losses { worth_a_note, intended };

/// Does `write`, which changes the file at this link-free path and may make its parents, as a step.
[[nodiscard]] Changes record_write(const ConfinedPolicy* confined, const std::string& path,
                                   const std::function<void()>& write, Losses losses);

// As the Runner's methods.
[[nodiscard]] Result<std::vector<Step>> history(const Policy& policy);
[[nodiscard]] Result<Step> step(const Policy& policy, std::optional<std::uint64_t> number,
                                std::size_t max_paths);
[[nodiscard]] Result<UndoResult> restore(const Policy& policy, const UndoRequest& request);

/// The nearest directory at or above this one that has steps, or else this one.
[[nodiscard]] std::string workspace_with_steps(const HistorySettings& settings, const std::string& directory);

/// Lays out the files that a step changed below `directory`: as they were in `a/`, and as they became in
/// `b/`. Gives the paths whose contents are not at hand.
[[nodiscard]] Result<std::vector<std::string>> lay_out_versions(const Policy& policy, std::uint64_t step,
                                                                const std::string& directory);

}  // namespace cordon::undo
