#pragma once

#include <cstdint>
#include <string>

#include "execution/undo/posix/scan/baseline.hpp"
#include "launcher/journal/posix/step_writer.hpp"

namespace cordon::undo {

/// Writes changes that lead from `before` to `now`, as if the watch had seen them. `step` begins at the
/// first. The command began at `since`.
void record_differences(const std::string& root, const Baseline& before, const Seen& now, std::int64_t since,
                        const std::string& store, journal::StepWriter& step);

}  // namespace cordon::undo
