#pragma once

#include "cordon/changes.hpp"
#include "cordon/error.hpp"
#include "launcher/journal/linux/disk.hpp"

namespace cordon::undo {

using base::Descriptor;
using journal::Entry;
using journal::FileState;

struct StoredStep {
  std::uint64_t number = 0;
  std::string directory;
  journal::Header header;

  /// Fails for one that is damaged, or in a format that this version does not know.
  [[nodiscard]] static Result<StoredStep> read(const std::string& folder, std::uint64_t number);
  [[nodiscard]] Result<std::vector<Entry>> entries() const;
  /// See `journal::overlap_name`. Only those that the step changed, since undoing it checks no others for
  /// later work.
  [[nodiscard]] std::vector<std::string> overlap() const;
  /// The file that holds what `entry` held before. Empty if there is none.
  [[nodiscard]] std::string contents_of(const Entry& entry) const;
};

/// Invalid if there is none.
[[nodiscard]] Descriptor open_store(const HistorySettings& settings);
[[nodiscard]] std::string folder_in_store(const HistorySettings& settings, const std::string& workspace);
/// Newest first. Those that cannot be read are left out.
[[nodiscard]] std::vector<StoredStep> steps_in(const std::string& folder);

/// Keeps other restores, and pruning, away from a workspace's steps. Invalid if they still have them after
/// `patience`.
[[nodiscard]] Descriptor lock_folder(const std::string& folder, std::chrono::milliseconds patience);

/// Call this for each new step. Every so often it removes the oldest ones, down to the limits, but none of
/// the call that made it, whose first step is `first_of_call`.
void prune_after(const HistorySettings& settings, const StoredStep& added,
                 std::uint64_t first_of_call = UINT64_MAX);

}  // namespace cordon::undo
