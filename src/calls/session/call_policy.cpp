#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/effective.hpp"
#include "calls/session/granted_paths.hpp"
#include "calls/session/store.hpp"
#include "cordon/session.hpp"
#include "execution/remote/remote.hpp"
#include "execution/remote/target.hpp"
#include "policy/config/settings.hpp"
#include "policy/credentials.hpp"

namespace cordon {
namespace {

using base::concat;

Result<> check_workspace(Machine& machine, const SessionHeader& header) {
  const Result<std::string> now = machine.choose_workspace(header.workspace);
  if (!now && remote::is_connection_failure(now.error())) return std::unexpected(now.error());
  if (now && *now == header.workspace) return {};
  return fail(codes::session_workspace_changed,
              concat("the workspace of session ", header.id, ", ", base::quote(header.workspace),
                     now ? ", now leads to " + base::quote(*now) : ", is gone",
                     "; put it back, or start a new session"));
}

Result<Policy> narrowed(const Policy& policy, const Narrowing& narrow) {
  if (!narrow) return policy;
  Policy result = CORDON_TRY(narrow(policy));
  result.mode = std::min(result.mode, policy.mode);
  for (const std::string& name : result.guards.credentials) {
    if (base::contains(policy.guards.credentials, name) || name == policy::no_git_credential) continue;
    return fail(codes::usage,
                concat("a call may narrow its session's policy, but this one asks for the credential ",
                       base::quote(name), "; name it in the session's preset"));
  }
  if (const std::optional<std::string_view> more = config::what_widens(policy, result)) {
    return fail(codes::usage, concat("a call may narrow its session's policy, but this one asks for ", *more,
                                     "; request an escalation, or change the session"));
  }
  return result;
}

Widening in_force(const std::vector<KeptGrant>& grants, Mode mode) {
  Widening all;
  for (const KeptGrant& grant : grants) {
    if (mode < grant.given_under || mode == Mode::danger_full_access) continue;
    for (const config::Setting& setting : config::grant_settings()) {
      for (const std::string& entry : grant.widening.*setting.grant.granted)
        base::add_once(all.*setting.grant.granted, entry);
    }
  }
  return all;
}

Result<CallPolicy> policy_at(const SessionHeader& header, const session::Fold& fold, const Config& config,
                             Policy base, const Narrowing& narrow) {
  const SessionStatus now = CORDON_TRY(session::status_of(header, fold, config, base.mode));
  const std::shared_ptr<Machine> machine = remote::machine_of(header.target, config.provider);
  CORDON_TRY(check_workspace(*machine, header));
  if (now.selected_preset) {
    base = overlaid(std::move(base), CORDON_TRY(config.preset(*now.selected_preset)).settings);
  }
  base.workspace = header.workspace;
  base.target = header.target;
  base.mode = now.mode;

  CallPolicy call{
      .policy = CORDON_TRY(narrowed(base, narrow)), .approval = now.approval, .revision = fold.revision};
  call.kept = in_force(now.grants, call.policy.mode);
  const auto leave_out = [&](const std::vector<std::string>& paths, std::string_view why) {
    for (const std::string& path : paths)
      call.notes.push_back(concat("the kept grant of ", base::quote(path), " is not in force: ", why));
  };
  leave_out(CORDON_TRY(session::take_redirected_paths(*machine, call.kept)), "it now goes through a link");
  leave_out(CORDON_TRY(session::take_unmakeable_paths(*machine, call.kept)), "it cannot be made");
  if (call.kept.empty()) return call;
  // Narrowed again, so that a call that turns the network off does not get the kept hosts.
  call.policy = CORDON_TRY(narrowed(widen(std::move(base), call.kept), narrow));
  if (call.policy.guards.network == Network::off) call.kept.hosts.clear();
  return call;
}

}  // namespace

Result<CallPolicy> Session::policy(const Config& config, Policy base, const Narrowing& narrow) const {
  return policy_at(header_, CORDON_TRY(log_->read()), config, std::move(base), narrow);
}

Result<CallPolicy> Session::policy_over(const Config& config,
                                        const std::function<Policy(const SessionStatus&)>& base) const {
  const session::Fold fold = CORDON_TRY(log_->read());
  const SessionStatus now = CORDON_TRY(session::status_of(header_, fold, config));
  return policy_at(header_, fold, config, base(now), {});
}

}  // namespace cordon
