#include "calls/runner/waiting_calls.hpp"

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/approval/answerers.hpp"
#include "cordon/confined_policy.hpp"

namespace cordon::runner {
namespace {

bool deletes(const Denial& refused) {
  return refused.operation == "unlink" || refused.operation == "rmdir";
}

std::string why_it_waits(const WaitingCall& waiting) {
  constexpr std::size_t max_path_bytes = 500;
  const Denial& refused = waiting.refused;
  const std::string lasts = !waiting.change.empty() ? "a yes makes only this change"
                            : waiting.agent.empty() ? "a yes holds until the command ends"
                                                    : base::concat("a yes holds for ", waiting.agent,
                                                                   " and its commands until it exits");
  return base::concat("it is waiting to ",
                      deletes(refused)         ? "delete"
                      : waiting.change.empty() ? refused.operation
                                               : "change",
                      " ", base::quote(refused.path.substr(0, max_path_bytes)),
                      refused.program.empty() ? "" : base::concat(" (", base::inert(refused.program), ")"),
                      "; ", lasts);
}

/// Whether a person has kept all of this since the command started.
bool is_kept(const Widening& wanted, const CallPolicy& now) {
  if (!wanted.commands.empty()) return base::contains(now.policy.guards.allow_commands, wanted.commands[0]);
  Widening kept = now.kept;
  for (const ProjectGrant& grant : now.project_grants) {
    base::append(kept.write, grant.widening.write);
    base::append(kept.hosts, grant.widening.hosts);
  }
  return std::ranges::all_of(wanted.write,
                             [&](const std::string& path) { return base::contains(kept.write, path); }) &&
         std::ranges::all_of(wanted.hosts,
                             [&](const std::string& host) { return base::contains(kept.hosts, host); });
}

}  // namespace

WaitingCalls::WaitingCalls(std::shared_ptr<const Runner::State> state, std::optional<Session> session,
                           CallPolicy policy, const CallOptions& options)
    : state_(std::move(state)),
      session_(std::move(session)),
      policy_(std::move(policy)),
      shown_(options.shown),
      asking_(options.asking) {
  policy_.approved.reset();
  // The command could draw on this process's terminal.
  asking_.use_terminal = false;
  if (!asking_.answers_waiting_calls) asking_.answerer = {};
  asking_.may_keep = asking_.may_keep && state_->setup.session;
}

Result<Escalation> WaitingCalls::request_for(const WaitingCall& waiting) const {
  if (!waiting.wanted.commands.empty()) {
    const std::string& directory = waiting.directory.empty() ? policy_.policy.workspace : waiting.directory;
    const bool is_key = waiting.refused.rule == rules::credential;
    return Escalation::to_start({.tool = shown_.tool,
                                 .command = is_key ? shown_.command : waiting.refused.path,
                                 .directory = directory},
                                policy_, waiting.wanted.commands[0], waiting.effect, waiting.reason);
  }
  Call call = shown_;
  if (!waiting.change.empty()) call.detail = waiting.change;
  std::optional<Escalation> escalation = CORDON_TRY(check_escalation(
      {.write = waiting.wanted.write, .hosts = waiting.wanted.hosts, .justification = why_it_waits(waiting)},
      call, policy_));
  const auto was_wanted = [&](const std::string& path) { return base::contains(waiting.wanted.write, path); };
  if (!escalation || !std::ranges::all_of(escalation->widening().write, was_wanted))
    return fail(codes::grant_redirected, "a path has come to lead through a link");
  escalation->set_waiting(
      {.agent = waiting.agent,
       .command = waiting.command,
       .deletes = deletes(waiting.refused),
       .is_on_agents_settings =
           !waiting.agent.empty() && state_->chosen && waiting.wanted.write.size() == 1 &&
           base::contains(state_->chosen->agent.settings.protect, waiting.wanted.write[0]),
       .is_one_change = !waiting.change.empty()});
  return *std::move(escalation);
}

Result<> WaitingCalls::approve_grant(const WaitingCall& waiting, const std::stop_token& stop) {
  // The session may have been changed while the command ran.
  const CallPolicy now = CORDON_TRY(state_->policy());
  if (is_kept(waiting.wanted, now)) {
    policy_.policy = widen(std::move(policy_.policy), waiting.wanted);
    return {};
  }
  policy_.approval = now.approval;
  if (state_->setup.session) policy_.revision = now.revision;
  if (!session_) {
    session_ = CORDON_TRY(state_->start_session_for(policy_));
    late_entry_ = CORDON_TRY(session_->begin_call(shown_, policy_));
  }

  Escalation escalation = CORDON_TRY(request_for(waiting));
  if (!waiting.can_be_kept) escalation.offer_only_once();
  asking_.stop = stop;
  const RunnerSetup& setup = state_->setup;
  const EscalationSettings& service = setup.config->escalation;
  Result<CallPolicy> granted =
      approve(setup.approval_service ? &service : nullptr, &*session_, escalation, asking_);
  const bool is_a_no = !granted && granted.error().code == codes::approval_rejected &&
                       approval::would_ask(service, escalation);
  has_an_answer_ |= granted || is_a_no;
  if (is_a_no) {
    base::append(rejected_.write, waiting.wanted.write);
    base::append(rejected_.hosts, waiting.wanted.hosts);
  }
  if (!granted) {
    // An agent's summary lists the refusals, and a person knows what they have answered.
    const bool is_news =
        waiting.agent.empty() || (!is_a_no && told_codes_.emplace(granted.error().code).second);
    return fail(granted.error().code, is_news ? granted.error().message : "");
  }
  if (!escalation.is_start() && waiting.change.empty()) policy_.policy = std::move(granted->policy);
  return {};
}

bool WaitingCalls::ask(const WaitingCall& waiting, const std::stop_token& stop) {
  const Result<> granted = approve_grant(waiting, stop);
  if (!granted && !stop.stop_requested() && !base::contains(notes_, granted.error().message))
    notes_.push_back(granted.error().message);
  return granted.has_value();
}

void WaitingCalls::drop_rejected(Widening& suggested) const {
  const base::PathSet rejected(rejected_.write);
  std::erase_if(suggested.write, [&](const std::string& path) {
    return rejected.covers(path) || rejected.has_any_within(path);
  });
  std::erase_if(suggested.hosts,
                [&](const std::string& host) { return base::contains(rejected_.hosts, host); });
}

std::vector<std::string> WaitingCalls::finish(const Ending& ending) {
  if (late_entry_ && has_an_answer_) {
    notes_.push_back(log_end(session_, *late_entry_, shown_, ending));
    notes_.push_back("on record in session " + session_->id());
  } else if (late_entry_) {
    std::ignore = Session::remove(*state_->setup.config, session_->id());
  }
  std::erase(notes_, "");
  return std::move(notes_);
}

}  // namespace cordon::runner
