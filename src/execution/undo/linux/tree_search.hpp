#pragma once

#include <functional>
#include <optional>

#include "execution/undo/linux/stored_step.hpp"

namespace cordon::undo {

/// Whether a regular file below `top`, outside `.git`, passes the test. Absent if there are more than
/// `max_names` names, and none of those did.
[[nodiscard]] std::optional<bool> has_file(
    const std::string& top, std::size_t max_names,
    const std::function<bool(const std::string& path, const FileState& state)>& test);

}  // namespace cordon::undo
