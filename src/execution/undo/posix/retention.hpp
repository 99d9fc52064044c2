#pragma once

#include "execution/undo/posix/stored_step.hpp"

namespace cordon::undo {

/// Call this for new steps. Every so often it prunes the store down to its limits, least worth first, but
/// spares these. Gives what a person must be told.
[[nodiscard]] std::vector<std::string> prune_after(const HistorySettings& settings, const StoredStep& added,
                                                   const std::vector<std::uint64_t>& also_spared);

[[nodiscard]] std::string describe_bytes(std::uint64_t bytes);

}  // namespace cordon::undo
