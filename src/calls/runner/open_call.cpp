#include "calls/runner/open_call.hpp"

#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/approval/answerers.hpp"
#include "calls/runner/waiting_calls.hpp"
#include "calls/session/events.hpp"
#include "calls/session/granted_paths.hpp"
#include "calls/session/store.hpp"
#include "execution/undo/summary.hpp"
#include "policy/config/settings.hpp"
#include "policy/quantities.hpp"

namespace cordon::runner {
namespace {

using base::concat;

/// Grants are link-free when given. One that a command has turned into a link since would grant its target.
Result<> check_grants(Machine& machine, const Policy& policy) {
  if (policy.mode == Mode::danger_full_access) return {};
  Widening granted{.write = policy.write};
  const std::vector<std::string> moved = CORDON_TRY(session::take_redirected_paths(machine, granted));
  if (moved.empty()) return {};
  return fail(codes::fs_changed,
              concat("the granted path ", base::quote(moved[0]), " has become a link, so nothing was done"));
}

std::string step_label(const Call& call, const std::string& workspace) {
  constexpr std::size_t max_bytes = 200;
  const std::string label =
      call.command.empty() ? concat(call.tool, " ", undo::shown_path(call.path, workspace)) : call.command;
  return concat(base::inert(label.substr(0, max_bytes)), label.size() > max_bytes ? "..." : "");
}

/// A refused file operation has done nothing, so trying it again is the same as having it wait.
bool is_asked_for(const Ending& first, const Policy& policy) {
  return policy.ask && !first.outcome;
}

EscalationFields retry_fields(const Ending& first) {
  const Widening lacked = policy::preferring_ports(first.refusal->suggested);
  EscalationFields fields{.justification = "the agent's request was refused"};
  for (const config::Setting& setting : config::escalation_settings())
    fields.*setting.grant.asked = lacked.*setting.grant.granted;
  if (first.outcome) {
    fields.justification = concat("it exited ", std::to_string(first.outcome->exit_code.value_or(0)),
                                  " after a refusal; a retry runs all of it again");
  }
  if (lacked.mode && lacked == Widening{.mode = lacked.mode}) fields.mode = to_string(*lacked.mode);
  return fields;
}

}  // namespace

std::string log_end(const std::optional<Session>& session, EventNumber number, const Call& call,
                    const Ending& ending) {
  constexpr std::size_t max_label_bytes = 200;
  if (!session) return "";
  const Result<> logged = ending.outcome ? session->end_call(number, Result<Outcome>(*ending.outcome))
                                         : session->end_call(number, ending.result);
  if (logged) return "";
  const std::string& label = call.command.empty() ? call.path : call.command;
  return concat("the end of ", base::quote(label.substr(0, max_label_bytes)),
                " could not be logged: ", logged.error().message);
}

OpenCall::OpenCall(const Runner::State& state, CallOptions given, CallPolicy policy)
    : options(std::move(given)), state_(state), session_(state.setup.session), policy_(std::move(policy)) {
  for (const std::string& text : policy_.notes) note(text);
}

Result<OpenCall> OpenCall::open(const Runner::State& state, CallOptions options) {
  CallPolicy policy = CORDON_TRY(state.policy());
  base::append(policy.notes, state.news_of_project(policy));
  return OpenCall(state, std::move(options), std::move(policy));
}

void OpenCall::note(const std::string& text) {
  if (!text.empty()) options.on_note ? options.on_note(text) : notes_.push_back(text);
}

void OpenCall::add_notes_to(SandboxFacts& facts) {
  base::append(facts.notes, std::exchange(notes_, {}));
  if (waiting_) waiting_->drop_rejected(facts.suggested);
}

Result<> OpenCall::escalate() {
  const std::optional<Escalation> escalation =
      CORDON_TRY(check_escalation(options.escalation, options.shown, policy_));
  if (!escalation) return {};
  const RunnerSetup& setup = state_.setup;
  policy_ = CORDON_TRY(approve(setup.approval_service ? &setup.config->escalation : nullptr,
                               session_ ? &*session_ : nullptr, *escalation, options.asking));
  return {};
}

Result<EventNumber> OpenCall::log_start() {
  if (options.asking.stop.stop_requested())
    return fail(codes::approval_cancelled, "the call was cancelled before it began");
  CORDON_TRY(check_grants(*state_.setup.environment->machine(), policy_.policy));
  policy_.policy.history.label = step_label(options.shown, policy_.policy.workspace);
  policy_.policy.history.session = session_ ? session_->id() : "";
  if (options.on_start) options.on_start();
  if (session_) number_ = CORDON_TRY(session_->begin_call(options.shown, policy_));
  return number_;
}

void OpenCall::prepare_for_waiting() {
  if (policy_.policy.may_ask())
    waiting_ = std::make_shared<WaitingCalls>(state_.shared_from_this(), session_, policy_, options);
}

WaitingHandler OpenCall::waiting_handler() const {
  if (!waiting_) return {};
  return [waiting = waiting_](const WaitingCall& call, const std::stop_token& stop) {
    return waiting->ask(call, stop);
  };
}

std::function<void(const CredentialUse&)> OpenCall::credential_logger() const {
  if (!session_ || policy_.policy.guards.credentials.empty()) return {};
  // A log that cannot be written is reported when the call ends.
  return [log = *session_, call = number_](const CredentialUse& use) {
    std::ignore = log.log().add(session::Durability::written, session::credential_used(call, use));
  };
}

std::function<void(const AgentCommand&)> OpenCall::command_logger(const std::string& agent) const {
  if (!session_) return {};
  return [log = *session_, call = number_, agent](const AgentCommand& command) {
    std::ignore = log.log().add(session::Durability::written, session::agent_command(call, agent, command));
  };
}

Result<Ending> OpenCall::attempt(const Work& work) {
  const EventNumber number = CORDON_TRY(log_start());
  prepare_for_waiting();
  Ending ending = work(policy_.policy);
  note(log_end(session_, number, options.shown, ending));
  if (ending.outcome && options.on_end) options.on_end(*ending.outcome);
  for (const std::string& text : waiting_ ? waiting_->finish(ending) : std::vector<std::string>{}) note(text);
  return ending;
}

Result<> OpenCall::start_session_for(const Ending& first) {
  session_ = CORDON_TRY(state_.start_session_for(policy_));
  note(log_end(session_, CORDON_TRY(session_->begin_call(options.shown, policy_)), options.shown, first));
  return {};
}

bool OpenCall::wants_retry(const Ending& first) const {
  if (!first.refusal || policy_.approved || !first.refusal->declined.empty()) return false;
  return is_asked_for(first, policy_.policy) || (options.offer_retry && options.offer_retry(*first.refusal));
}

Result<> OpenCall::approve_retry(const Ending& first) {
  const Config& config = *state_.setup.config;
  // The session may have been changed while the work ran.
  policy_ = CORDON_TRY(state_.policy());
  const auto request = [&]() -> Result<Escalation> {
    const std::optional<Escalation> escalation =
        check_escalation(retry_fields(first), options.shown, policy_).value_or(std::nullopt);
    if (!escalation) return fail(codes::fs_sandbox_denied, "there is no grant to ask the user for");
    if ((config.escalation.offer_retry || is_asked_for(first, policy_.policy)) &&
        state_.setup.approval_service && approval::would_ask(config.escalation, *escalation))
      return *escalation;
    return fail(codes::fs_sandbox_denied, "the policy does not allow asking the user for this");
  };
  const auto ask = [&](bool may_keep) -> Result<> {
    Asking asking = options.asking;
    // Only the person may start a retry that nobody requested.
    asking.use_approver = asking.use_approver && is_asked_for(first, policy_.policy);
    asking.may_keep = asking.may_keep && may_keep;
    EscalationSettings settings = config.escalation;
    if (!is_asked_for(first, policy_.policy)) settings.answered_by = AnsweredBy::anyone;
    const Escalation escalation = CORDON_TRY(request());
    policy_ = CORDON_TRY(approve(&settings, &*session_, escalation, asking));
    return {};
  };
  if (session_) return ask(true);

  CORDON_TRY(request());
  Result<> granted = start_session_for(first);
  if (granted) granted = ask(false);
  if (granted) note("on record in session " + session_->id());
  if (!granted && session_) std::ignore = Session::remove(config, session_->id());
  return granted;
}

Result<CallResult> OpenCall::perform(const Work& work) {
  CORDON_TRY(escalate());
  const Ending first = CORDON_TRY(attempt(work));
  CallResult result{.policy = policy_.policy};
  if (!wants_retry(first)) return result;

  const Result<> granted = approve_retry(first);
  const Result<Ending> second = granted ? attempt(work) : std::unexpected(granted.error());
  if (second) return CallResult{.policy = policy_.policy};
  result.no_retry = second.error();
  return result;
}

Result<std::function<void(const Ending&)>> OpenCall::begin() {
  CORDON_TRY(escalate());
  const EventNumber number = CORDON_TRY(log_start());
  // The answerer may refer to the request, which ends before the work does.
  options.asking.answers_waiting_calls = false;
  prepare_for_waiting();
  return [session = session_, number, shown = options.shown, on_note = options.on_note,
          waiting = waiting_](const Ending& ending) {
    std::vector<std::string> notes = waiting ? waiting->finish(ending) : std::vector<std::string>{};
    notes.push_back(log_end(session, number, shown, ending));
    for (const std::string& text : notes) {
      if (!text.empty() && on_note) on_note(text);
    }
  };
}

}  // namespace cordon::runner
