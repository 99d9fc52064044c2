#pragma once

#include <string>
#include <string_view>

#include "cordon/approval.hpp"

namespace cordon::approval {

/// What a person at a terminal may answer, besides once and no.
struct Choices {
  [[nodiscard]] static Choices for_request(const Escalation& escalation, bool has_lasting_session);

  /// Follows the prompt, and ends where the answer is typed.
  [[nodiscard]] std::string question() const;
  /// Anything that was not offered is a no.
  [[nodiscard]] Answer read(std::string_view line) const;

  bool session = false;
  bool project = false;
  /// If set, a plain yes lasts until this agent exits.
  std::string agent;
};

}  // namespace cordon::approval
