#pragma once

#include "execution/undo/linux/store.hpp"

namespace cordon::undo {

/// A file that the step deleted or overwrote, and that git has no copy of. Empty if there is none.
[[nodiscard]] std::string first_loss(const StoredStep& step, const std::vector<Entry>& entries);

}  // namespace cordon::undo
