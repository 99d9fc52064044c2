#pragma once

#include "execution/undo/posix/stored_step.hpp"

namespace cordon::undo {

/// Sets the `bytes`, `has_only_copy` and `loss` of the step's summary. Gives the numbers of the kept files
/// that can be made again.
std::vector<std::uint64_t> weigh(StoredStep& step, const StepChanges& read);

/// A larger kept file is `Worth::large`.
inline constexpr std::uint64_t small_file_bytes = 1 << 20;

}  // namespace cordon::undo
