#include "base/text.hpp"
#include "cordon/session.hpp"
#include "execution/remote/remote.hpp"
#include "policy/config/settings.hpp"
#include "policy/private_home.hpp"

namespace cordon {
namespace {

using base::concat;

void add_clause(std::vector<std::string>& clauses, std::string_view verb, std::vector<std::string> entries) {
  if (entries.empty()) return;
  for (std::string& entry : entries) entry = base::quote(entry);
  clauses.push_back(concat(verb, " ", base::join(entries, ", ")));
}

std::string file_policy(const Policy& policy) {
  const std::string workspace = base::quote(policy.workspace);
  if (policy.mode == Mode::danger_full_access)
    return concat("Nothing is confined. The workspace is ", workspace, ".");
  if (policy.mode == Mode::read_only) {
    return concat("Files can be read but not changed, even in the workspace ", workspace, ".");
  }
  return concat("Files can be read", policy.guards.hide.empty() ? " anywhere" : "",
                ", and changed in the workspace ", workspace, " and the temp area.");
}

std::string guard_lines(const Guards& guards) {
  std::vector<std::string> limits;
  add_clause(limits, "cannot change", guards.protect);
  std::vector<std::string> hidden = guards.hide;
  if (std::erase(hidden, policy::home_list) > 0)
    limits.emplace_back(
        "see only the workspace and what tools need of the home directory, where other files seem not to "
        "exist");
  add_clause(limits, "cannot read", hidden);
  if (guards.network == Network::off || (guards.network == Network::hosts && guards.allow_hosts.empty())) {
    limits.emplace_back("have no network");
  } else if (guards.network == Network::hosts) {
    add_clause(limits, "can reach only the hosts", guards.allow_hosts);
  }
  if (guards.network != Network::on) {
    add_clause(limits, "can reach the host's ports", guards.local_ports);
    add_clause(limits, "can serve the user on the ports", guards.publish);
  }
  return limits.empty() ? "" : concat("Commands ", base::join(limits, "; "), ".\n");
}

}  // namespace

std::string describe(const Widening& widening) {
  std::vector<std::string> clauses;
  if (widening.mode) clauses.push_back(concat("run under ", to_string(*widening.mode)));
  for (const config::Setting& setting : config::grant_settings())
    add_clause(clauses, setting.grant.verb, widening.*setting.grant.granted);
  return base::join(clauses, "; ");
}

std::string policy_context(const CallPolicy& call) {
  Policy policy = call.policy;
  if (remote::machine_of(policy.target)->is_local()) policy::settle_private_home(policy);
  const bool confined = policy.mode != Mode::danger_full_access;
  std::string text = concat("Current sandbox policy. It replaces any stated earlier.\nSandbox mode: ",
                            to_string(policy.mode), ". ", file_policy(policy), "\n");
  if (!policy.target.empty())
    text += concat("Commands run in ", base::inert(policy.target), ", and all paths are paths there.\n");
  if (confined) {
    Widening granted = call.kept;
    granted.write = policy.write;
    granted.publish = granted.local_ports = {};
    if (policy.mode == Mode::workspace_write) base::append(granted.write, policy.standing_write);
    text += guard_lines(policy.guards);
    if (!granted.empty()) text += concat("You may also ", describe(granted), ".\n");
  }
  text += concat("Approval policy: ", to_string(call.approval), ". ");
  if (!confined) {
    text += "There is no wider access to ask for.";
  } else if (call.approval == ApprovalPolicy::ask) {
    if (policy.ask) text += "A refused write or host first waits while the user is asked. ";
    text +=
        "If the sandbox refuses an operation, you may retry it once with the narrowest wider access and a "
        "justification, and the user will be asked.";
  } else {
    text += "Every request for wider access is rejected, so make none; tell the user what was refused.";
  }
  return text +
         "\nDo not give up on an operation because of this policy: try it, and the result will say if it was "
         "refused.";
}

}  // namespace cordon
