#pragma once

#include <string>
#include <vector>

namespace cordon::undo {

/// An agent's command as the model gave it: a shell's script without the agent's `wrapper`, or else the
/// words.
[[nodiscard]] std::string command_text(const std::vector<std::string>& words,
                                       const std::vector<std::string>& wrapper);

}  // namespace cordon::undo
