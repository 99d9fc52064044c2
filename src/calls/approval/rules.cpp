#include "base/path.hpp"
#include "base/text.hpp"
#include "calls/approval/answerers.hpp"
#include "calls/approval/exchanges.hpp"
#include "calls/approval/grant_scope.hpp"
#include "execution/remote/remote.hpp"
#include "execution/remote/target.hpp"
#include "policy/quantities.hpp"

namespace cordon::approval {
namespace {

bool touches_path(const Escalation& escalation, const std::string& configured) {
  const Result<base::ResolvedPath> resolved =
      remote::machine_of(escalation.policy().policy.target)->resolve(configured, ".");
  // A rule that cannot be checked holds.
  if (!resolved && remote::is_connection_failure(resolved.error())) return true;
  const std::string& path = resolved ? resolved->path : configured;
  const Widening& widening = escalation.widening();
  std::vector<std::string> granted = widening.write;
  base::append(granted, widening.read);
  base::append(granted, widening.sockets);
  for (const PathRule& root : roots_opened_by_mode(escalation)) granted.push_back(root.path);
  return std::ranges::any_of(granted, [&](const std::string& entry) {
    return base::is_within(entry, path) || base::is_within(path, entry);
  });
}

bool touches_host(const Widening& widening, const std::string& configured) {
  const Result<policy::HostPattern> rule = policy::parse_host_pattern(configured);
  std::vector<std::string> hosts = widening.hosts;
  for (const std::string& port : widening.local_ports)
    base::append(hosts, policy::hosts_for_local_port(port));
  return std::ranges::any_of(hosts, [&](const std::string& host) {
    const Result<policy::HostPattern> wanted = policy::parse_host_pattern(host);
    if (!rule || !wanted) return true;
    return (!rule->port || !wanted->port || rule->port == wanted->port) &&
           (names_all_of(*rule, *wanted) || names_all_of(*wanted, *rule));
  });
}

bool matches(const RejectRule& rule, const Escalation& escalation) {
  const Widening& widening = escalation.widening();
  // Asking for everything must not be the way round a rule about one path, host or mode.
  const bool everything = widening.mode == Mode::danger_full_access;
  return (!rule.command || matches_pattern(*rule.command, escalation.call().command)) &&
         (!rule.mode || everything || rule.mode == widening.mode) &&
         (!rule.path || everything || touches_path(escalation, *rule.path)) &&
         (!rule.host || everything || touches_host(widening, *rule.host));
}

}  // namespace

Reply ask_rules(const EscalationSettings& settings, const Escalation& escalation) {
  if (escalation.policy().approval == ApprovalPolicy::never) {
    return {Answer::reject, "policy", "the approval policy is \"never\""};
  }
  for (std::size_t index = 0; index < settings.reject.size(); ++index) {
    const RejectRule& rule = settings.reject[index];
    if (!matches(rule, escalation)) continue;
    return {Answer::reject, "rule",
            base::concat("reject rule ", std::to_string(index + 1), " of the config matches",
                         rule.reason.empty() ? "" : " (" + rule.reason + ")")};
  }
  return {};
}

}  // namespace cordon::approval
