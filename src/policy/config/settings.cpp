#include "policy/config/settings.hpp"

#include <algorithm>

#include "base/count_members.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/caches.hpp"
#include "policy/commands/irreversible.hpp"
#include "policy/commands/rules.hpp"
#include "policy/config/setting_rows.hpp"
#include "policy/config/toml_table.hpp"
#include "policy/credential_stores.hpp"
#include "policy/credentials.hpp"
#include "policy/host_lists.hpp"
#include "policy/named_paths.hpp"
#include "policy/quantities.hpp"
#include "policy/tool_caches.hpp"

namespace cordon::config {
namespace {

using enum Setting::Purpose;
using Asked = EscalationFields;
using Overlay = PolicyOverlay;
using Paths = Setting::Paths;

Result<Texts> abstract_socket(const std::string& name) {
  return Texts{name};
}

void merge_caches(Policy& policy, const Overlay& overlay) {
  if (overlay.caches) policy.cache_home = *overlay.caches ? policy::usual_cache_home() : "";
}

Result<Texts> parse_cache_paths(Texts entries) {
  for (std::string& entry : entries) {
    const auto [variable, path] = policy::split_cache_entry(entry);
    entry = base::concat(variable, variable.empty() ? "" : "=", CORDON_TRY(absolute_path(path)));
  }
  return entries;
}

Result<> store_hosts(Overlay& overlay, const Texts& patterns) {
  if (overlay.network.value_or(Network::hosts) != Network::hosts)
    return fail(codes::usage, "a host list cannot be used together with the network on or off");
  overlay.network = Network::hosts;
  overlay.allow_hosts = CORDON_TRY(policy::expand_host_patterns(patterns));
  return {};
}

bool lists_hosts(const Policy& policy) {
  return policy.guards.network == Network::hosts;
}

void merge_hosts(Policy& policy, const Overlay& overlay) {
  if (!lists_hosts(policy)) policy.guards.allow_hosts.clear();
  base::append(policy.guards.allow_hosts, overlay.allow_hosts);
}

bool opens_network(const Policy& before, const Policy& after) {
  const Network was = before.guards.network;
  return was != Network::on && after.guards.network != Network::off && after.guards.network != was;
}

bool adds_hosts(const Policy& before, const Policy& after) {
  return lists_hosts(before) && lists_hosts(after) &&
         exceeds(after.guards.allow_hosts, before.guards.allow_hosts);
}

bool closes_network(const Policy& policy) {
  return policy.guards.network != Network::on;
}

template <Texts Guards::* ports>
bool adds_ports(const Policy& before, const Policy& after) {
  return closes_network(before) && exceeds(after.guards.*ports, before.guards.*ports);
}

template <std::uint64_t Policy::* limit>
bool raises_limit(const Policy& before, const Policy& after) {
  return before.*limit != 0 && (after.*limit == 0 || after.*limit > before.*limit);
}

Result<Texts> parse_rules(const Texts& entries) {
  for (const std::string& entry : entries) CORDON_TRY(policy::commands::check_entry(entry));
  return entries;
}

bool keeps_secrets(const Policy& before, const Policy& after) {
  const SecretRules& was = before.guards.secret_names;
  const SecretRules& is = after.guards.secret_names;
  return exceeds(was.words, is.words) || exceeds(was.drop, is.drop) || exceeds(is.keep, was.keep);
}

/// Whoever names `git` expects the keys to be unreadable. Where it is a default, so is hiding them.
Result<> store_credentials(Overlay& overlay, const Texts& names) {
  base::append(overlay.credentials, names);
  if (base::contains(names, policy::git_credential) &&
      !base::contains(overlay.hide, policy::credentials_list))
    overlay.hide.emplace_back(policy::credentials_list);
  return {};
}

bool adds_credentials(const Policy& before, const Policy& after) {
  Texts added = after.guards.credentials;
  std::erase(added, policy::no_git_credential);
  if (!policy::uses_git_credential(after.guards)) std::erase(added, policy::git_credential);
  return exceeds(added, before.guards.credentials);
}

bool redefines_credentials(const Policy& before, const Policy& after) {
  return !policy::first_named_credential(after.guards).empty() &&
         after.guards.credential_definitions != before.guards.credential_definitions;
}

bool unpins_grants(const Policy& before, const Policy& after) {
  return std::ranges::any_of(before.approved, [&](const std::string& path) {
    return !base::contains(after.approved, path) &&
           (base::contains(after.write, path) || base::contains(after.guards.reveal, path) ||
            base::contains(after.guards.allow_sockets, path));
  });
}

bool changes_target(const Policy& before, const Policy& after) {
  return before.target != after.target;
}

bool keeps_less_history(const Policy& before, const Policy& after) {
  return before.undo && after.history.directory != before.history.directory;
}

/// For what grants nothing by itself, such as asking.
bool never_widens(const Policy& /*before*/, const Policy& /*after*/) {
  return false;
}

// One row for each member of Policy and of Guards: where an overlay has it, where a policy has it, and which
// way is wider.
constexpr Setting table[] = {
    row<&Overlay::mode, &Policy::mode, Wider::more>(
        "a wider mode", {.key = "mode",
                         .flag = "--mode",
                         .value_name = "MODE",
                         .help = "read-only, workspace-write (the default) or danger-full-access"}),
    row<nullptr, &Policy::workspace, Wider::another>("another workspace"),
    row<nullptr, &Policy::target, changes_target>("another environment"),
    row<&Overlay::write, &Policy::write, Wider::more>(
        "more writable paths",
        {.flag = "--write",
         .value_name = "PATH",
         .help = "Also make this path writable; repeatable",
         .logged_as = "write",
         .paths = Paths::granted,
         .grant = {&Widening::write, &Asked::write, "--escalate-write",
                   "Ask to write this path too; repeatable", "writable_paths", "write"}}),
    row<&Overlay::standing_write, &Policy::standing_write, Wider::more>(
        "more writable paths",
        {.key = "write",
         .help = "More writable paths, except in read-only mode",
         .logged_as = "write",
         .paths = Paths::granted,
         .has_effect = [](const Policy& policy) { return policy.mode == Mode::workspace_write; }}),
    row<&Overlay::temp, &Policy::temp, Wider::less>(
        "the shared temp area", {.key = "temp",
                                 .flag = "--temp",
                                 .value_name = "AREA",
                                 .help = "shared (the host's /tmp and $TMPDIR) or private",
                                 .logged_as = "temp"}),
    row<nullptr, &Policy::temp_directory, Wider::another>("another temp directory"),
    row<&Overlay::caches, &Policy::cache_home, Wider::another>(
        "more writable paths", {.key = "caches",
                                .help = "Keep what tools write to their caches, for each workspace",
                                .merge = merge_caches}),
    row<&Overlay::cache_paths, &Policy::cache_paths, Wider::more, parse_cache_paths>(
        "more writable paths", {.key = "cache_paths", .help = "More caches, each PATH or VARIABLE=PATH"}),
    row<&Overlay::devices, &Policy::devices, Wider::more>("more devices",
                                                          {.key = "devices",
                                                           .flag = "--device",
                                                           .value_name = "PATH",
                                                           .help = "Allow this device, or @gpu; repeatable",
                                                           .logged_as = "devices",
                                                           .paths = Paths::granted,
                                                           .expand_name = policy::expand_devices}),
    row<nullptr, &Policy::trusted, Wider::less>("fewer protected paths"),
    row<nullptr, &Policy::programs, Wider::less>("fewer protected programs"),
    row<nullptr, &Policy::project_files, Wider::less>("fewer protected paths"),
    row<nullptr, &Policy::approved, unpins_grants>("grants that a link can redirect"),

    row<&Overlay::protect_git, &Guards::protect_git, Wider::less>(
        "fewer protected paths", {.key = "protect_git",
                                  .help = "Protect git's hooks and config; `true` in the config requires it",
                                  .logged_as = "protect_git"}),
    row<&Overlay::protect, &Guards::protect, Wider::less>(
        "fewer protected paths", {.key = "protect",
                                  .flag = "--protect",
                                  .value_name = "PATH",
                                  .purpose = guards,
                                  .help = "Keep this path or pattern read-only; repeatable",
                                  .logged_as = "protect",
                                  .paths = Paths::in_workspace,
                                  .takes_patterns = true,
                                  .is_guard = true}),
    row<&Overlay::hide, &Guards::hide, Wider::less>(
        "fewer hidden paths",
        {.key = "hide",
         .flag = "--hide",
         .value_name = "PATH",
         .purpose = guards,
         .help = "Hide this path or pattern, @home, @credentials or @dotenv; repeatable",
         .logged_as = "hide",
         .paths = Paths::plain,
         .expand_name = policy::check_hidden,
         .takes_patterns = true,
         .is_guard = true}),
    row<&Overlay::read, &Guards::reveal, Wider::more>(
        "fewer hidden paths",
        {.key = "read",
         .flag = "--read",
         .value_name = "PATH",
         .purpose = guards,
         .help = "Allow reading this hidden path, but not writing it; repeatable",
         .logged_as = "read",
         .paths = Paths::granted,
         .expand_name = policy::check_login,
         .grant = {&Widening::read, &Asked::read, "--escalate-read",
                   "Ask to read this hidden path; repeatable", "readable_paths", "read"}}),
    row<&Overlay::sockets, &Guards::sockets, Wider::less>(
        "more sockets", {.key = "sockets",
                         .help = "Guard Unix sockets; `true` in the config requires it",
                         .logged_as = "guard_sockets"}),
    row<&Overlay::allow_sockets, &Guards::allow_sockets, Wider::more>(
        "more sockets", {.key = "allow_sockets",
                         .flag = "--allow-socket",
                         .value_name = "PATH",
                         .purpose = guards,
                         .help = "Allow connecting to this Unix socket; repeatable",
                         .logged_as = "sockets",
                         .paths = Paths::granted,
                         .expand_name = abstract_socket,
                         .takes_variables = true,
                         .grant = {&Widening::sockets, &Asked::sockets, "--escalate-socket",
                                   "Ask to use this socket; repeatable", "sockets", "use the socket"}}),
    row<&Overlay::network, &Guards::network, opens_network>(
        "more of the network", {.key = "network",
                                .flag = "--network",
                                .value_name = "on|off",
                                .purpose = guards,
                                .help = "Leave the network open (the default) or close it",
                                .logged_as = "network",
                                .is_guard = true}),
    row<&Overlay::allow_hosts, &Guards::allow_hosts, adds_hosts>(
        "more of the network", {.key = "network",
                                .flag = "--allow-host",
                                .value_name = "HOST[:PORT]",
                                .purpose = guards,
                                .help = "Close the network except to this host or @list; repeatable",
                                .logged_as = "hosts",
                                .has_effect = lists_hosts,
                                .grant = {&Widening::hosts, &Asked::hosts, "--escalate-host",
                                          "Ask to reach this host; repeatable", "hosts", "connect to"},
                                .store = store_hosts,
                                .merge = merge_hosts}),
    row<&Overlay::publish, &Guards::publish, adds_ports<&Guards::publish>, policy::parse_ports>(
        "more published ports",
        {.key = "publish",
         .flag = "--publish",
         .value_name = "PORT",
         .purpose = guards,
         .help = "Show a server in the closed network on the host's loopback; repeatable",
         .logged_as = "publish",
         .takes_numbers = true,
         .has_effect = closes_network,
         .grant = {&Widening::publish, &Asked::publish, "--escalate-publish",
                   "Ask to publish this port; repeatable", "publish", "publish the port"}}),
    row<&Overlay::local_ports, &Guards::local_ports, adds_ports<&Guards::local_ports>, policy::parse_ports>(
        "more of the host's ports",
        {.key = "allow_local",
         .flag = "--allow-local",
         .value_name = "PORT",
         .purpose = guards,
         .help = "Reach this port of the host's loopback from the closed network; repeatable",
         .logged_as = "local_ports",
         .takes_numbers = true,
         .has_effect = closes_network,
         .grant = {&Widening::local_ports, &Asked::local_ports, "--escalate-local",
                   "Ask to reach this port of the host's; repeatable", "local_ports",
                   "connect to the host's port"}}),
    row<nullptr, &Guards::optional_ports, never_widens>(""),
    row<nullptr, &Guards::optional_protect, never_widens>(""),
    row<&Overlay::scrub_environment, &Guards::scrub_environment, Wider::less>(
        "an unscrubbed environment", {.key = "scrub_environment",
                                      .help = "Remove variables whose names look secret",
                                      .logged_as = "scrub_environment"}),
    row<nullptr, &Guards::secret_names, keeps_secrets>("more secrets in the environment"),
    row<&Overlay::credentials, &Guards::credentials, adds_credentials>(
        "more credentials", {.key = "credentials",
                             .flag = "--credential",
                             .value_name = "NAME",
                             .purpose = guards,
                             .help = "Use git's keys, or this credential, without seeing it; repeatable",
                             .logged_as = "credentials",
                             .for_models = policy::git_credential,
                             .store = store_credentials}),
    row<nullptr, &Guards::credential_definitions, redefines_credentials>("other credentials"),
    row<&Overlay::ask_before, &Guards::ask_before, Wider::less, parse_rules>(
        "fewer rules on commands", {.key = "ask_before",
                                    .flag = "--ask-before",
                                    .value_name = "PATTERN",
                                    .purpose = guards,
                                    .help = "Ask before this command, or @irreversible, starts; repeatable",
                                    .logged_as = "ask_before",
                                    .is_guard = true,
                                    .for_models = policy::commands::irreversible_list}),
    row<&Overlay::refuse, &Guards::refuse, Wider::less, parse_rules>(
        "fewer rules on commands", {.key = "refuse",
                                    .flag = "--refuse",
                                    .value_name = "PATTERN",
                                    .purpose = guards,
                                    .help = "Never let this command start; repeatable",
                                    .logged_as = "refuse",
                                    .is_guard = true}),
    row<&Overlay::allow_commands, &Guards::allow_commands, Wider::more, parse_rules>(
        "more commands without a question",
        {.key = "allow_commands",
         .flag = "--allow-command",
         .value_name = "PATTERN",
         .purpose = guards,
         .help = "Do not ask before this command, or @irreversible; repeatable",
         .logged_as = "commands",
         .grant = {.granted = &Widening::commands, .verb = "run"}}),

    row<&Overlay::require_full, &Policy::require_full, Wider::less>(
        "partial enforcement", {.key = "require_full",
                                .flag = "--require-full",
                                .purpose = enforcement,
                                .help = "Refuse to run unless enforcement is full",
                                .logged_as = "require_full"}),
    row<&Overlay::watch, &Policy::watch, Wider::less>("running unwatched",
                                                      {.key = "watch",
                                                       .flag = "--watch",
                                                       .purpose = enforcement,
                                                       .help = "Observe refusals (the default)",
                                                       .logged_as = "watch"}),
    row<&Overlay::undo, &Policy::undo, Wider::less>("running without undo",
                                                    {.key = "undo",
                                                     .flag = "--undo",
                                                     .help = "Save what is changed, for undo (the default)",
                                                     .on_in = FrontEnd::command_line}),
    row<nullptr, &Policy::history, keeps_less_history>("running without undo"),
    row<&Overlay::dry_run, &Policy::dry_run, Wider::less>(
        "real changes", {.flag = "--dry-run",
                         .help = "Only report changes to files; the network is real",
                         .logged_as = "dry_run"}),
    row<&Overlay::ask, &Policy::ask, never_widens>(
        "", {.key = "ask",
             .flag = "--ask",
             .purpose = approval,
             .help = "Ask about a refused write or host while the command waits",
             .logged_as = "ask",
             .on_in = FrontEnd::agent}),
    row<&Overlay::benign, &Policy::benign, Wider::more>(
        "more unreported refusals", {.key = "benign",
                                     .help = "Neither ask nor tell about a refused write in these paths",
                                     .paths = Paths::plain}),
    row<&Overlay::memory, &Policy::memory, raises_limit<&Policy::memory>, policy::parse_memory_limit>(
        "more memory", {.key = "memory",
                        .flag = "--memory",
                        .value_name = "SIZE",
                        .purpose = limits,
                        .help = "End a command that uses more memory than this, such as 4G",
                        .logged_as = "memory",
                        .takes_numbers = true}),
    row<&Overlay::max_processes, &Policy::max_processes, raises_limit<&Policy::max_processes>,
        policy::parse_process_limit>("more processes",
                                     {.key = "max_processes",
                                      .flag = "--max-processes",
                                      .value_name = "N",
                                      .purpose = limits,
                                      .help = "End a command that has more processes and threads than this",
                                      .logged_as = "max_processes",
                                      .takes_numbers = true}),
};

// Policy's member `guards` is the one that has no row.
static_assert(std::size(table) == base::count_members<Policy>() - 1 + base::count_members<Guards>(),
              "each member of Policy and of Guards needs a row, which says which way is wider");

}  // namespace

std::span<const Setting> settings() {
  return table;
}

void add_defaults(FrontEnd front_end, PolicyOverlay& defaults) {
  for (const Setting& setting : table) {
    if (setting.on_in && front_end >= *setting.on_in && !(defaults.*setting.toggle))
      defaults.*setting.toggle = true;
  }
}

PolicyOverlay settings_for_models() {
  PolicyOverlay overlay;
  for (const Setting& setting : table) {
    if (!setting.for_models.empty()) setting.list_in(overlay).emplace_back(setting.for_models);
  }
  return overlay;
}

std::optional<std::string_view> what_widens(const Policy& before, const Policy& after) {
  for (const Setting& setting : table) {
    if (setting.widens(before, after)) return setting.widening;
  }
  return std::nullopt;
}

Result<bool> parse_toggle(std::string_view text) {
  if (text == "true" || text == "false") return text == "true";
  return fail(codes::usage, "expected true or false, not " + base::quote(text));
}

}  // namespace cordon::config

cordon::Policy cordon::overlaid(Policy policy, const PolicyOverlay& overlay) {
  for (const config::Setting& setting : config::settings()) {
    if (setting.merge != nullptr) setting.merge(policy, overlay);
  }
  return policy;
}
