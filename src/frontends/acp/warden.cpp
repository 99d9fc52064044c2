#include "frontends/acp/warden.hpp"

#include <tuple>

#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/granted_paths.hpp"
#include "cordon/files.hpp"

namespace cordon::acp {

Warden::Warden(Config given, Session log, Policy base)
    : config(std::move(given)),
      session(std::move(log)),
      provider(config.provider),
      shell(provider, config.tools.shell),
      base_(std::move(base)) {}

Result<CallPolicy> Warden::policy() {
  CallPolicy current = CORDON_TRY(session.policy(config, base_));
  Policy& policy = current.policy;
  Widening granted{.write = policy.write};
  if (const std::vector<std::string> moved = session::take_redirected_paths(granted); !moved.empty()) {
    return fail(codes::fs_changed, base::concat("the granted path ", base::quote(moved[0]),
                                                " has become a link, so nothing was done"));
  }
  if (policy.temp == TempArea::private_directory) policy.temp_directory = CORDON_TRY(temp_.path());
  return current;
}

Result<Outcome> Warden::run(const Call& call, const CallPolicy& policy, const Command& command) {
  const EventNumber number = CORDON_TRY(session.begin_call(call, policy));
  Result<Outcome> outcome = run_command(provider, policy.policy, command);
  std::ignore = session.end_call(number, outcome);
  return outcome;
}

Result<CallPolicy> Warden::ask_for_retry(const Call& call, const SandboxFacts& refused, std::string why,
                                         const Asking& asking) {
  const Widening& lacked = refused.suggested;
  EscalationFields fields{.write = lacked.write,
                          .read = lacked.read,
                          .sockets = lacked.sockets,
                          .hosts = lacked.hosts,
                          .justification = std::move(why)};
  if (lacked.mode && lacked == Widening{.mode = lacked.mode}) fields.mode = to_string(*lacked.mode);

  const CallPolicy current = CORDON_TRY(policy());
  const std::optional<Escalation> escalation = check_escalation(fields, call, current).value_or(std::nullopt);
  if (!escalation) return fail(codes::fs_sandbox_denied, "there is no grant to ask the user for");
  if (!config.escalation.offer_retry || !config.tools.approval_service ||
      !would_ask(config.escalation, *escalation))
    return fail(codes::fs_sandbox_denied, "the policy does not allow asking the user for this");
  return approve(&config.escalation, &session, *escalation, asking);
}

std::string describe(const Denial& denial) {
  return base::concat(base::inert(denial.operation), " ", base::quote(denial.path),
                      " (rule: ", base::inert(denial.rule), ")");
}

std::string describe_refusals(const SandboxFacts& facts) {
  constexpr int max_lines = 10;
  std::string text = base::concat("[sandbox: file access denied under ", to_string(facts.mode), " mode]\n");
  int lines = 0;
  for (const Denial& denial : facts.denials) {
    if (!denial.benign && ++lines <= max_lines)
      text += base::concat("[sandbox: refused: ", describe(denial), "]\n");
  }
  return text;
}

}  // namespace cordon::acp
