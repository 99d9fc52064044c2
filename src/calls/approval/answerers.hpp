#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>

#include "calls/session/events.hpp"
#include "cordon/approval.hpp"

namespace cordon::approval {

struct Reply {
  Answer answer = Answer::pass;
  /// Who gave it, for the log.
  std::string by;
  /// Why, when it is not simply a person's choice.
  std::string reason;
};

/// What an approver program would read.
[[nodiscard]] inline std::string request_json(const Escalation& asked,
                                              const std::optional<Session>& session) {
  return session::approval_asked(session ? session->id() : "", asked.call(), asked.policy().policy,
                                 asked.widening(), asked.justification())
      .fields;
}

/// The approval policy, then the reject rules. They can only reject or pass.
[[nodiscard]] Reply ask_rules(const EscalationSettings& settings, const Escalation& escalation);
[[nodiscard]] inline bool would_ask(const EscalationSettings& settings, const Escalation& escalation) {
  return ask_rules(settings, escalation).answer == Answer::pass;
}
[[nodiscard]] Reply ask_callback(const Answerer& answerer, std::string name, const Escalation& escalation,
                                 std::chrono::milliseconds patience, const std::stop_token& stop);
/// Gives `request`, a JSON object, to the approver program.
[[nodiscard]] Reply ask_program(const EscalationSettings& settings, const Escalation& escalation,
                                const std::string& request, const std::stop_token& stop);
/// Passes when this process has no terminal, or is in its background.
[[nodiscard]] Reply ask_terminal(const Asking& asking, const Escalation& escalation,
                                 std::chrono::milliseconds patience);
/// Passes unless a `cordon approve` is waiting, or the settings name it. `request` is as for a program.
[[nodiscard]] Reply ask_other_terminal(const EscalationSettings& settings, const Asking& asking,
                                       const Escalation& escalation, const std::string& request);
/// Asks `Asking::held_terminal`. Meanwhile `cordon approve` shows the question too, and can answer it.
[[nodiscard]] Reply ask_held_terminal(const EscalationSettings& settings, const Asking& asking,
                                      const Escalation& escalation, const std::string& request);

[[nodiscard]] inline std::string no_answer_within(std::chrono::milliseconds patience) {
  const auto count = patience.count();
  return "no answer within " +
         (count % 1000 == 0 ? std::to_string(count / 1000) + " s" : std::to_string(count) + " ms");
}

}  // namespace cordon::approval
