#include "policy/config/policy_overlay.hpp"

#include "base/text.hpp"
#include "policy/caches.hpp"
#include "policy/host_lists.hpp"
#include "policy/named_paths.hpp"

namespace cordon {
namespace {

using config::Table;

/// Paths, among which `check_name` accepts entries that start with `@`.
std::vector<std::string> paths_and_names(const Table& table, std::string_view key,
                                         Result<std::vector<std::string>> (*check_name)(const std::string&)) {
  std::vector<std::string> entries;
  for (const std::string& text : table.strings(key)) {
    if (!text.starts_with('@')) {
      entries.push_back(table.accept(key, config::absolute_path(text)).value_or(""));
    } else if (check_name == nullptr || table.accept(key, check_name(text))) {
      entries.push_back(text);
    }
  }
  return entries;
}

void read_network(const Table& table, PolicyOverlay& overlay) {
  if (!table.has_list("network")) {
    overlay.network = table.word("network", config::parse_network_switch);
    return;
  }
  overlay.network = Network::hosts;
  overlay.allow_hosts = table.accept("network", policy::expand_host_patterns(table.strings("network")))
                            .value_or(overlay.allow_hosts);
}

Demand demand(std::optional<bool> asked, Demand before) {
  return !asked ? before : *asked ? Demand::required : Demand::off;
}

}  // namespace

Result<Network> config::parse_network_switch(std::string_view text) {
  if (text == "on") return Network::on;
  if (text == "off") return Network::off;
  return fail(codes::usage, base::concat("unknown network setting ", base::quote(text),
                                         "; expected on, off, or a list of hosts"));
}

PolicyOverlay config::read_policy_overlay(const Table& table) {
  PolicyOverlay overlay{
      .mode = table.word("mode", parse_mode),
      .approval = table.word("approval", parse_approval_policy),
      .temp = table.word("temp", parse_temp_area),
      .require_full = table.boolean("require_full"),
      .watch = table.boolean("watch"),
      .standing_write = table.paths("write"),
      .devices = paths_and_names(table, "devices", policy::expand_devices),
      .caches = table.boolean("caches"),
      .protect_git = table.boolean("protect_git"),
      .protect = table.strings("protect"),
      .hide = paths_and_names(table, "hide", policy::expand_hidden),
      .sockets = table.boolean("sockets"),
      .allow_sockets = paths_and_names(table, "allow_sockets", nullptr),
      .scrub_environment = table.boolean("scrub_environment"),
  };
  for (std::string& path : overlay.protect) {
    if (path.starts_with('~')) path = table.accept("protect", absolute_path(path)).value_or("");
  }
  read_network(table, overlay);
  return overlay;
}

Policy overlaid(Policy policy, const PolicyOverlay& overlay) {
  policy.mode = overlay.mode.value_or(policy.mode);
  policy.temp = overlay.temp.value_or(policy.temp);
  policy.require_full = overlay.require_full.value_or(policy.require_full);
  policy.watch = overlay.watch.value_or(policy.watch);
  base::append(policy.standing_write, overlay.standing_write);
  base::append(policy.devices, overlay.devices);
  if (overlay.caches) policy.cache_home = *overlay.caches ? policy::usual_cache_home() : "";

  Guards& guards = policy.guards;
  guards.protect_git = demand(overlay.protect_git, guards.protect_git);
  base::append(guards.protect, overlay.protect);
  base::append(guards.hide, overlay.hide);
  guards.sockets = demand(overlay.sockets, guards.sockets);
  base::append(guards.allow_sockets, overlay.allow_sockets);
  guards.network = overlay.network.value_or(guards.network);
  if (guards.network != Network::hosts) guards.allow_hosts.clear();
  base::append(guards.allow_hosts, overlay.allow_hosts);
  guards.scrub_environment = overlay.scrub_environment.value_or(guards.scrub_environment);
  return policy;
}

}  // namespace cordon
