#pragma once

#include <string>
#include <vector>

#include "calls/approval/choices.hpp"
#include "calls/report/json.hpp"

// The side of `cordon approve`. `ask_other_terminal` is the asker's.

namespace cordon::approval {

struct OpenQuestion {
  std::string id;
  std::string prompt;
  Choices choices;
  /// What an approver program would read, with `id`, `created`, `prompt` and `answers`.
  report::Json json;
};

/// Oldest first.
[[nodiscard]] std::vector<OpenQuestion> open_questions(const std::string& state_directory);

}  // namespace cordon::approval
