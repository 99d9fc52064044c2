#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/approval/answerers.hpp"
#include "calls/approval/grant_scope.hpp"
#include "calls/approval/long_detail.hpp"
#include "calls/session/events.hpp"
#include "calls/session/granted_paths.hpp"
#include "calls/session/project_grants.hpp"
#include "calls/session/store.hpp"
#include "cordon/approval.hpp"
#include "execution/remote/remote.hpp"

namespace cordon {
namespace {

using approval::Reply;
using base::concat;
using session::Durability;

std::string_view outcome_name(Answer answer) {
  if (is_yes(answer)) return "allowed-once";
  return answer == Answer::reject ? "rejected" : answer == Answer::cancel ? "cancelled" : "unavailable";
}

/// Completes "escalating this command to".
std::string target(const Widening& widening) {
  return widening.mode ? concat("\"", to_string(*widening.mode), "\"") : describe(widening);
}

std::unexpected<Error> refusal(const Reply& reply, const Escalation& escalation) {
  constexpr std::size_t max_command_bytes = 200;
  const std::string what =
      approval::is_key_use(escalation) ? "using a key to " + base::inert(escalation.effect())
      : escalation.is_start()
          ? "running " + base::quote(escalation.call().command.substr(0, max_command_bytes))
          : "escalating this command to " + target(escalation.widening());
  const std::string why = reply.reason.empty() ? "" : ": " + base::inert(reply.reason);
  if (reply.answer == Answer::reject)
    return fail(codes::approval_rejected, concat("the user rejected ", what, why));
  if (reply.answer == Answer::cancel) {
    return fail(codes::approval_cancelled, concat("approval for ", what, " was cancelled", why));
  }
  return fail(codes::approval_unavailable, concat("approval for ", what, " is unavailable", why));
}

Reply ask_chain(const EscalationSettings& settings, const Escalation& escalation, const Asking& asking,
                const std::string& request) {
  Reply reply = approval::ask_rules(settings, escalation);
  const auto is_turn_of = [&](AnsweredBy link) {
    return reply.answer == Answer::pass && !asking.stop.stop_requested() &&
           (settings.answered_by == AnsweredBy::anyone || settings.answered_by == link);
  };
  const std::chrono::milliseconds patience = settings.prompt_timeout;
  if (is_turn_of(AnsweredBy::anyone) && asking.answerer)
    reply = approval::ask_callback(asking.answerer, asking.answerer_name, escalation, patience, asking.stop);
  if (is_turn_of(AnsweredBy::approver) && asking.use_approver && !settings.approver.empty())
    reply = approval::ask_program(settings, escalation, request, asking.stop);
  if (is_turn_of(AnsweredBy::anyone) && asking.use_terminal) {
    reply = approval::ask_terminal(asking, escalation, patience);
  } else if (is_turn_of(AnsweredBy::anyone) && asking.held_terminal) {
    reply = approval::ask_held_terminal(settings, asking, escalation, request);
  }
  if (is_turn_of(AnsweredBy::cordon_approve))
    reply = approval::ask_other_terminal(settings, asking, escalation, request);
  if (asking.stop.stop_requested()) return {Answer::cancel, "caller", "the call was cancelled"};
  if (reply.answer != Answer::pass) return reply;
  return {Answer::unavailable, "nobody",
          "no person or approver program was there to answer, and no 'cordon approve' was waiting"};
}

/// A yes is void if it no longer means what was shown.
Reply checked_again(Reply reply, const Escalation& escalation) {
  if (!is_yes(reply.answer)) return reply;
  Widening shown = escalation.widening();
  // The same command does something else in another directory or workspace.
  base::append(shown.read, {escalation.call().directory, escalation.policy().policy.workspace});
  const Result<std::vector<std::string>> moved =
      session::take_redirected_paths(*remote::machine_of(escalation.policy().policy.target), shown);
  if (!moved) return {Answer::cancel, "cordon", moved.error().message};
  if (!moved->empty()) {
    return {Answer::cancel, "cordon",
            base::quote(moved->front()) + " now goes through a link, and is not what was shown"};
  }
  return reply;
}

/// For a yes that is on record. The grant stays only if it is on record too.
Result<> keep_for_project(const EscalationSettings& settings, const Session& session, EventNumber request,
                          const Escalation& escalation) {
  const Policy& policy = escalation.policy().policy;
  const session::ProjectGrants project(settings.state_directory, policy.workspace, policy.target);
  const std::string id = CORDON_TRY(project.add(escalation.policy(), escalation.widening()));
  const Result<EventNumber> logged =
      session.log().add(Durability::synced, session::project_grant_kept(request, id, escalation.widening()));
  if (logged) return {};
  std::ignore = project.revoke(id);
  return std::unexpected(logged.error());
}

}  // namespace

Result<CallPolicy> approve(const EscalationSettings* service, const Session* session,
                           const Escalation& escalation, const Asking& asking) {
  const Widening& widening = escalation.widening();
  const std::string cannot = concat("cannot escalate this command to ", target(widening), ": ");
  if (service == nullptr) return fail(codes::approval_no_service, cannot + "there is no approval service");
  if (session == nullptr) {
    return fail(
        codes::approval_no_session,
        cannot + "an approval must be on record, and this call has no session; see 'cordon session new'");
  }

  CallPolicy granted = escalation.policy();
  Escalation shown = escalation;
  const approval::LongDetail whole(service->state_directory, shown);
  const session::Draft asked = session::approval_asked(session->id(), shown.call(), granted.policy, widening,
                                                       escalation.justification());
  const EventNumber request = CORDON_TRY(session->log().add(Durability::synced, asked));
  // Checked before the log is locked, since a target may be slow to reply.
  Reply reply = checked_again(ask_chain(*service, shown, asking, asked.fields), escalation);
  CORDON_TRY(session->log().append(Durability::synced, [&](const session::Fold& now) {
    if (is_yes(reply.answer) && now.revision != escalation.policy().revision)
      reply = {Answer::cancel, "cordon", "the session's policy changed while the question was open"};
    std::vector drafts{
        session::approval_decided(request, outcome_name(reply.answer), reply.by, reply.reason)};
    if (reply.answer == Answer::allow_for_session && asking.may_keep && escalation.can_be_kept()) {
      drafts.push_back(session::grant_kept(request, granted.policy.mode, widening));
    }
    return drafts;
  }));
  if (!is_yes(reply.answer)) return refusal(reply, escalation);
  if (reply.answer == Answer::allow_for_project && escalation.can_be_kept())
    CORDON_TRY(keep_for_project(*service, *session, request, escalation));

  granted.policy = widen(std::move(granted.policy), widening);
  granted.approved = std::make_shared<CallPolicy::Approved>();
  granted.approved->request = request;
  granted.approved->widening = widening;
  granted.approved->session = session->id();
  granted.approved->call = escalation.call();
  return granted;
}

}  // namespace cordon
