#pragma once

#include "execution/undo/posix/stored_step.hpp"

// A recorder leaves its step in `open/`. Filing numbers it within its project, and sums it up once it has
// ended.

namespace cordon::undo {

/// The store's link-free path.
[[nodiscard]] std::string store_of(const HistorySettings& settings);

/// Files every step that has changed something, running or not, in the order in which they began.
void file_steps(const std::string& store);
/// The steps with these ids, oldest first. One that changed nothing is left out.
[[nodiscard]] std::vector<StoredStep> find_steps(const std::string& folder, std::vector<std::string> ids,
                                                 std::int64_t since);

/// For a step that has no summary. If its recorder is done, it keeps the one that it gets.
[[nodiscard]] Result<StoredStep> sum_up(std::uint64_t number, const std::string& directory);
/// Leaves only the summary, which keeps the number from being given again.
void remove_step(StoredStep& step);

}  // namespace cordon::undo
