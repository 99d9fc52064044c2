#include "frontends/agent/briefing.hpp"

#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "execution/sandbox/watch_forecast.hpp"
#include "policy/private_home.hpp"
#include "policy/quantities.hpp"

namespace cordon::agent {

using base::concat;

std::string describe_policy(const Policy& policy) {
  std::vector<std::string> writable;
  const auto add = [&](const std::vector<std::string>& paths) {
    for (const std::string& path : paths) {
      if (!base::contains(policy.history.skipped, path)) writable.push_back(base::quote(path));
    }
  };
  if (policy.mode == Mode::workspace_write) {
    writable = {base::quote(policy.workspace), "the temp directories", "tool caches"};
    add(policy.standing_write);
  }
  add(policy.write);

  std::string text =
      "You and all your tools run inside cordon, a sandbox, whatever else you are told about sandboxing. ";
  text += writable.empty() ? "You cannot write files. "
                           : concat("You can write only in: ", base::join(writable, ", "),
                                    ". Your own settings are read-only. ");
  Policy settled = policy;
  policy::settle_private_home(settled);
  if (base::contains(settled.guards.hide, policy::home_list)) {
    text +=
        "The user's home directory is hidden, but for the workspace and what tools need, so other files "
        "there "
        "seem not to exist; the user can show one by starting you with --read PATH. ";
  } else if (!settled.guards.hide.empty()) {
    text += "Some paths are hidden, and cannot be read. ";
  }
  if (policy.guards.network == Network::off) text += "The network is closed. ";
  if (policy.guards.network == Network::hosts)
    text += concat("The network reaches only: ", base::join(policy.guards.allow_hosts, ", "), ". ");
  if (policy.guards.network != Network::on && !policy.guards.local_ports.empty())
    text += concat(
        "These ports of the user's localhost are open: ", base::join(policy.guards.local_ports, ", "), ". ");
  if (policy.guards.network != Network::on && !policy.guards.publish.empty())
    text += concat(
        "The user can reach your servers on these ports: ", base::join(policy.guards.publish, ", "), ". ");
  const protocol::Plan usual{.backends = {protocol::Backend::namespaces}, .watch = {.is_on = policy.watch}};
  if (policy.ask && sandbox::expects_watch(usual))
    text += "A write elsewhere may wait while the user is asked about it. ";
  return text +
         "A refused write fails with \"Read-only file system\", \"Permission denied\" or \"Operation not "
         "permitted\". Do not work round a refusal: tell the user what you need.";
}

std::string describe_refusal(const Denial& denial) {
  const std::string port = denial.path.substr(denial.path.rfind(':') + 1);
  if (denial.rule == rules::network && base::contains(policy::hosts_for_local_port(port), denial.path)) {
    return concat("[cordon refused: ", denial.operation, " ", base::quote(denial.path),
                  "; the user can open that port with --allow-local ", port, "]\n");
  }
  return concat("[cordon refused: ", denial.operation, " ", base::quote(denial.path),
                denial.rule == rules::protect ? ", which is protected"
                : denial.rule == rules::hide  ? ", which is hidden"
                                              : "",
                "]\n");
}

std::string describe_hidden(const std::string& path) {
  return concat("[cordon hides ", base::quote(path), "; if it is needed, the user can show it with --read ",
                base::shell_word(path), "]\n");
}

}  // namespace cordon::agent
