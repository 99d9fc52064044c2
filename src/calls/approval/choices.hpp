#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cordon/approval.hpp"

namespace cordon::approval {

/// What a person at a terminal may answer, besides once and no.
struct Choices {
  [[nodiscard]] static Choices for_request(const Escalation& escalation, bool has_lasting_session);

  /// Follows the prompt, and ends where the answer is typed.
  [[nodiscard]] std::string question() const;
  /// Anything that was not offered is a no.
  [[nodiscard]] Answer read(std::string_view line) const;
  /// Those that are offered, as `word_for` gives them.
  [[nodiscard]] std::vector<std::string> words() const;

  bool session = false;
  bool project = false;
  /// If set, a plain yes lasts until this agent exits.
  std::string agent;
};

/// `allow`, `session`, `project` or `deny`.
[[nodiscard]] std::string word_for(Answer answer);
/// Any other word is a no.
[[nodiscard]] Answer answer_named(std::string_view word);

}  // namespace cordon::approval
