#include "frontends/cli/session_run.hpp"

#include <tuple>

#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/approval/system.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/session_interrupts.hpp"

namespace cordon::cli {
namespace {

EscalationFields retry_fields(const Outcome& first) {
  const Widening& suggested = first.sandbox.suggested;
  EscalationFields fields{
      .write = suggested.write,
      .read = suggested.read,
      .sockets = suggested.sockets,
      .hosts = suggested.hosts,
      .justification = base::concat("it exited ", std::to_string(first.exit_code.value_or(0)),
                                    " after a refusal; a retry runs all of it again")};
  if (suggested.mode && suggested == Widening{.mode = suggested.mode})
    fields.mode = to_string(*suggested.mode);
  return fields;
}

}  // namespace

Call describe_run(const std::vector<std::string>& argv, std::string directory) {
  std::vector<std::string> words;
  words.reserve(argv.size());
  for (const std::string& word : argv) words.push_back(base::shell_word(word));
  // Bare, a program such as `A=/b` would read as an assignment, and its first argument as the program.
  if (!argv.empty() && words[0] == argv[0] && argv[0].contains('='))
    words[0] = base::concat("'", argv[0], "'");
  return {.tool = "run", .command = base::join(words, " "), .directory = std::move(directory)};
}

Result<GovernedRun> GovernedRun::prepare(const Config& config, const PolicyFlags& flags,
                                         const std::optional<std::string>& session_id) {
  GovernedRun run(config, flags);
  if (session_id) run.session_ = CORDON_TRY(Session::open(config, *session_id));
  CORDON_TRY(run.refresh_policy());
  for (const std::string& note : run.policy_.notes) tell(note);
  return run;
}

Result<> GovernedRun::refresh_policy() {
  policy_ = CORDON_TRY(session_ ? session_policy(*session_, *config_, *flags_)
                                : sessionless_policy(*config_, *flags_));
  return {};
}

Result<Outcome> GovernedRun::logged(const Call& call, const Execute& execute) const {
  if (!session_) return execute(policy_.policy);
  const EventNumber number = CORDON_TRY(session_->begin_call(call, policy_));
  Result<Outcome> outcome = execute(policy_.policy);
  if (const Result<> noted = session_->end_call(number, outcome); !noted) {
    tell("the result could not be logged: " + noted.error().message);
  }
  return outcome;
}

Result<Outcome> GovernedRun::run(const Call& call, const EscalationFields& fields, const Execute& execute) {
  if (const std::optional<Escalation> escalation = CORDON_TRY(check_escalation(fields, call, policy_))) {
    const DeferredInterrupts interrupts;
    policy_ = CORDON_TRY(approve(&config_->escalation, session_ ? &*session_ : nullptr, *escalation,
                                 {.use_terminal = true, .stop = interrupts.token()}));
  }
  return logged(call, execute);
}

Result<std::optional<CallPolicy>> GovernedRun::ask_to_retry(const Call& call, const Outcome& first) {
  // The session may have been changed while the command ran.
  if (session_) CORDON_TRY(refresh_policy());
  const auto request = [&] {
    return check_escalation(retry_fields(first), call, policy_).value_or(std::nullopt);
  };
  std::optional<Escalation> escalation = request();
  if (!escalation || !would_ask(config_->escalation, *escalation)) return std::nullopt;

  const DeferredInterrupts interrupts;
  // An approval must be on record, so a run that has no session gets one for the purpose.
  const bool made_for_retry = !session_;
  if (made_for_retry) {
    const SessionSettings settings{policy_.policy.mode, policy_.approval, flags_->preset};
    session_ =
        CORDON_TRY(Session::create(*config_, {.workspace = policy_.policy.workspace, .settings = settings}));
    CORDON_TRY(logged(call, [&](const Policy&) { return first; }));
    // Those settings are this run's own, and must not count as a change that overtakes the request.
    policy_.revision = CORDON_TRY(session_->policy(*config_, policy_.policy)).revision;
    escalation = request();
    if (!escalation) return std::nullopt;
  }
  // Nobody requested this retry, so only the person may start it.
  Result<CallPolicy> granted = approve(
      &config_->escalation, &*session_, *escalation,
      {.use_approver = false, .use_terminal = true, .stop = interrupts.token(), .may_keep = !made_for_retry});
  if (granted) {
    if (made_for_retry) tell("on record in session " + session_->id());
    return *std::move(granted);
  }
  if (made_for_retry) std::ignore = Session::remove(*config_, session_->id());
  if (granted.error().code == codes::approval_rejected) return std::nullopt;
  return std::unexpected(granted.error());
}

Result<std::optional<Outcome>> GovernedRun::offer_retry(const Call& call, const Outcome& first,
                                                        const Execute& execute) {
  const bool failed = first.exit_code.value_or(0) != 0 && !first.timed_out && !first.cancelled;
  if (!failed || !first.sandbox.denied || policy_.approved || !config_->escalation.offer_retry ||
      !approval::is_interactive()) {
    return std::nullopt;
  }
  Result<std::optional<CallPolicy>> granted = ask_to_retry(call, first);
  if (!granted) tell("no retry: " + granted.error().message);
  if (!granted || !*granted) return std::nullopt;
  policy_ = **std::move(granted);
  return CORDON_TRY(logged(call, execute));
}

}  // namespace cordon::cli
