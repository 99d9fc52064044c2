#pragma once

#include "execution/undo/posix/stored_step.hpp"

namespace cordon::undo {

/// Takes a step whose `directory` and `state` are set. Without `top`, paths stay as they were recorded. What
/// came to nothing goes to `idle`.
[[nodiscard]] Result<StepChanges> read_changes(const StoredStep& step, const std::string& top = {},
                                               std::vector<Change>* idle = nullptr);

}  // namespace cordon::undo
