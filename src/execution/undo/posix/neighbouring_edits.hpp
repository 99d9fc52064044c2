#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon::undo {

/// Longer than the markers of any conflict that a file may hold already.
inline constexpr std::size_t conflict_marker_size = 61;

/// git calls it a conflict when two edits only touch. This takes what `git merge-file --diff3` wrote, and
/// makes both edits of each such pair. Absent if two overlap, or put lines at the same place.
[[nodiscard]] std::optional<std::string> join_neighbouring_edits(std::string_view merged);

}  // namespace cordon::undo
