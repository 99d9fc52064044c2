#include "frontends/cli/session_flags.hpp"

#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::cli {

void SessionFlags::declare(Parser& parser) {
  parser.option("--session", "ID", id, "Run under this session's policy, and log the call there");
  parser.option("--escalate", "MODE", mode, "Ask to run this one call under a wider mode");
  parser.option("--escalate-write", "PATH", lists.write, "Ask to write this path too; repeatable");
  parser.option("--escalate-read", "PATH", lists.read, "Ask to read this hidden path; repeatable");
  parser.option("--escalate-socket", "PATH", lists.sockets, "Ask to use this socket; repeatable");
  parser.option("--escalate-host", "HOST", lists.hosts, "Ask to reach this HOST[:PORT]; repeatable");
  parser.option("--justification", "TEXT", justification, "Why, for whoever is asked");
  parser.option("--approver", "PROGRAM", approver, "Put requests to this program");
}

EscalationFields SessionFlags::escalation() const {
  EscalationFields fields = lists;
  fields.mode = mode.value_or("");
  fields.justification = justification.value_or("");
  return fields;
}

Result<CallPolicy> session_policy(const Session& session, const Config& config, const PolicyFlags& flags) {
  const auto narrow = [&](const Policy& allowed) -> Result<Policy> {
    Policy wanted = CORDON_TRY(flags.apply(allowed, config));
    if (flags.workspace) wanted.workspace = CORDON_TRY(flags.choose_workspace());
    if (wanted.mode <= allowed.mode) return wanted;
    return fail(codes::usage, base::concat("a call may narrow its session's policy, but ",
                                           to_string(wanted.mode), " is wider than ", to_string(allowed.mode),
                                           "; request an escalation, or change the session"));
  };
  CallPolicy call = CORDON_TRY(session.policy(config, config.policy(""), narrow));
  if (flags.preset && CORDON_TRY(config.preset(*flags.preset)).settings.approval == ApprovalPolicy::never) {
    call.approval = ApprovalPolicy::never;
  }
  return call;
}

Result<CallPolicy> sessionless_policy(const Config& config, const PolicyFlags& flags) {
  const PolicyOverlay settings =
      flags.preset ? CORDON_TRY(config.preset(*flags.preset)).settings : config.defaults;
  Policy policy = CORDON_TRY(flags.policy(config));
  return CallPolicy{.policy = std::move(policy), .approval = settings.approval.value_or(ApprovalPolicy::ask)};
}

}  // namespace cordon::cli
