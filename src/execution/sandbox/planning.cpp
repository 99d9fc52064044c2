#include "execution/sandbox/planning.hpp"

#include "base/conventions.hpp"
#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/path.hpp"
#include "base/programs.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/sandbox/access_lists.hpp"
#include "execution/sandbox/call_records.hpp"
#include "execution/sandbox/home_plan.hpp"
#include "execution/sandbox/native_backends.hpp"
#include "execution/sandbox/programs.hpp"
#include "execution/sandbox/watch_forecast.hpp"
#include "launcher/protocol/bubblewrap_flags.hpp"
#include "policy/credentials.hpp"
#include "policy/mount_table.hpp"
#include "policy/named_paths.hpp"
#include "policy/quantities.hpp"
#include "policy/roots.hpp"
#include "policy/tool_caches.hpp"

namespace cordon::sandbox {
namespace {

using Strings = std::vector<std::string>;

/// Mounts take time, so a backend that is slow with very many has not stalled.
constexpr std::int64_t large_plan_allowance_ms = 60'000;

Result<> check_argv(const Strings& argv) {
  if (argv.empty() || argv[0].empty()) return fail(codes::usage, "no program is named");
  for (const std::string& word : argv) {
    if (word.contains('\0')) return fail(codes::usage, "an argument holds a NUL byte");
  }
  return {};
}

void plan_files(const ConfinedPolicy& confined, protocol::Plan& plan) {
  const Policy& policy = confined.policy();
  plan.files.write = base::outermost(policy::paths_of(confined.writable_roots()));
  const base::PathSet outermost(plan.files.write);
  base::PathSet granted;
  for (const PathRule& root : confined.writable_roots()) {
    if (root.rule == rules::grant && outermost.contains(root.path) && granted.insert(root.path))
      plan.files.create.push_back(root.path);
  }
  const base::PathSet asked(policy.guards.protect);
  const bool does_without =
      !policy.guards.optional_protect.empty() && !policy.require_full && !expects_watch(plan);
  const base::PathSet spared(does_without ? policy.guards.optional_protect : Strings());
  for (const auto& [path, rule] : confined.read_only_paths()) {
    if (rule == rules::trust) {
      (base::contains(policy.programs, path) ? plan.files.programs : plan.files.trusted).push_back(path);
    } else {
      (asked.contains(path) && !spared.contains(path) ? plan.files.protect : plan.files.protect_by_default)
          .push_back(path);
    }
  }
  for (const std::string& program : {plan.host.launcher, plan.host.bwrap}) guard_program(program, plan);
  plan.files.hide = confined.hidden_paths();
  plan.files.caseless = confined.caseless_directories();
  plan_private_home(confined, plan);
  plan.files.private_temp = policy.mode == Mode::workspace_write &&
                            policy.temp == TempArea::private_directory && policy.temp_directory.empty();
  const auto uses_the_hosts = [](const std::string& path) {
    return base::is_within(path, "/dev/shm") || base::is_within("/dev/shm", path);
  };
  plan.files.private_shared_memory = policy.mode == Mode::read_only && base::is_directory("/dev/shm") &&
                                     !base::is_within(policy.workspace, "/dev/shm") &&
                                     std::ranges::none_of(plan.files.write, uses_the_hosts);
}

void plan_guards(const Policy& policy, protocol::Plan& plan) {
  const Guards& guards = policy.guards;
  Strings& demanded = policy.require_full ? plan.demands.enforced_guards : plan.demands.needed_guards;
  if (guards.protect_git == Demand::required && !plan.files.protect_by_default.empty())
    demanded.emplace_back(rules::protect);
  if (guards.sockets == Demand::required) demanded.emplace_back(rules::sockets);
  plan.network.guard_sockets = guards.sockets != Demand::off;
  if (plan.network.guard_sockets) plan.network.allow_sockets = policy::open_sockets(policy);
  plan.network.is_closed = guards.network != Network::on;
}

void plan_windows_interop(const Policy& policy, protocol::Plan& plan) {
  const std::string sockets = "/run/WSL";
  plan.network.has_windows_interop = base::is_directory(sockets);
  if (!plan.network.has_windows_interop) return;
  Strings places = policy::MountTable::read().aliases_within(sockets);
  places.push_back(sockets);
  const base::PathSet allowed(policy::open_sockets(policy));
  const auto is_allowed = [&](const std::string& path) {
    return allowed.covers(path) || allowed.has_any_within(path);
  };
  if (std::ranges::none_of(places, is_allowed)) plan.network.masked_interop = std::move(places);
}

void plan_environment(const ConfinedPolicy& confined, protocol::Plan& plan) {
  const Policy& policy = confined.policy();
  if (policy.mode == Mode::workspace_write && policy.temp == TempArea::private_directory &&
      !plan.files.private_temp) {
    plan.environment.changes.push_back("TMPDIR=" + policy.temp_directory);
  }
  if (policy.guards.scrub_environment) plan.environment.scrub = policy.guards.secret_names;
}

void plan_overlays(const ConfinedPolicy& confined, policy::ToolCaches caches, protocol::Plan& plan) {
  const bool can_overlay = base::contains(plan.backends, protocol::Backend::namespaces);
  if (can_overlay) plan.files.temp = policy::temp_overlay(confined);
  if (!can_overlay || caches.overlay.paths.empty())
    return base::append(plan.environment.changes, caches.without_overlay);
  plan.files.caches = std::move(caches.overlay);
  plan.environment.with_caches = std::move(caches.with_overlay);
  plan.environment.without_caches = std::move(caches.without_overlay);
}

Result<> plan_limits_and_ports(const Policy& policy, protocol::Plan& plan) {
  plan.processes.memory_limit = static_cast<std::int64_t>(policy.memory);
  plan.processes.process_limit = static_cast<std::int64_t>(policy.max_processes);
  if (plan.network.is_closed) {
    plan.network.published_ports = CORDON_TRY(policy::parse_ports(policy.guards.publish));
    plan.network.local_ports = CORDON_TRY(policy::parse_ports(policy.guards.local_ports));
    plan.network.optional_ports = policy.guards.optional_ports;
  }
  if (can_keep_running && plan.backends[0] != protocol::Backend::custom) return {};
  if (!plan.network.needs_ports()) plan.network.published_ports = plan.network.local_ports = {};
  if (!plan.processes.has_limits() && !plan.network.forwards_ports()) return {};
  return fail(codes::sandbox_unavailable,
              base::concat(plan.processes.has_limits() ? "limits on memory and processes" : "forwarded ports",
                           " need one of cordon's own backends for Linux"));
}

Result<> plan_proxy(const Guards& guards, const Strings& environment, protocol::Plan& plan) {
  const std::string program = base::child_of(base::parent_of(plan.host.launcher), "cordon");
  if (!base::is_executable_file(program) || !base::is_executable_file(plan.host.launcher)) {
    return fail(codes::sandbox_unavailable,
                "a host list or a port needs cordon and cordon-launch side by side in " +
                    base::quote(base::parent_of(plan.host.launcher)));
  }
  guard_program(program, plan);
  Strings& argv = plan.network.proxy = {program, "proxy"};
  for (const std::string& host : guards.network == Network::hosts ? guards.allow_hosts : Strings())
    argv.insert(argv.end(), {"--allow-host", host});
  if (guards.network == Network::hosts)
    plan.environment.with_proxy = policy::proxy_settings(guards.allow_hosts, program, environment);
  return {};
}

/// Moves the whole profile into the runner's flags, so that its argv is complete without the launcher.
Result<> plan_runner(const ProviderSettings& settings, const Strings& untrusted, protocol::Plan& plan) {
  Strings argv = settings.runner_command;
  const std::string runner = base::find_trusted_program(argv[0], untrusted);
  if (runner.empty()) {
    return fail(codes::sandbox_unavailable,
                base::concat("the runner ", base::quote(argv[0]),
                             " is not on PATH, or only where commands can write"));
  }
  argv[0] = runner;
  if (base::is_within_any(runner, plan.files.write) && base::exists(runner))
    plan.files.trusted.push_back(runner);
  plan.files.private_shared_memory = false;
  Strings flags = protocol::bubblewrap_flags(plan);
  const auto after_base = std::ranges::find(flags, "/proc") + 1;
  if (std::exchange(plan.files.private_temp, false)) {
    flags.insert(after_base, {"--die-with-parent", "--tmpfs", "/tmp"});
    plan.environment.changes.emplace_back("TMPDIR=/tmp");
  } else {
    flags.insert(after_base, "--die-with-parent");
  }
  base::append(argv, flags);
  argv.emplace_back("--");
  base::append(argv, plan.argv);
  plan.argv = std::move(argv);
  return {};
}

}  // namespace

Result<std::vector<protocol::Backend>> backend_chain(const ProviderSettings& settings) {
  const bool has_runner = !settings.runner_command.empty();
  if (settings.backend.empty()) return has_runner ? std::vector{protocol::Backend::custom} : native_chain();
  const protocol::Backend backend = CORDON_TRY(protocol::parse_selectable_backend(settings.backend));
  if (backend == protocol::Backend::custom && !has_runner) {
    return fail(codes::usage, "the custom backend needs runner_command in the config");
  }
  if (backend != protocol::Backend::custom && !base::contains(native_chain(), backend)) {
    return fail(codes::sandbox_unavailable, base::concat("the ", protocol::to_string(backend),
                                                         " backend is for another operating system"));
  }
  return std::vector{backend};
}

Result<protocol::Plan> make_plan(const Strings& argv, const ConfinedPolicy& confined,
                                 const ProviderSettings& settings, const Strings& environment,
                                 std::vector<policy::ToolCache>* caches) {
  CORDON_TRY(check_argv(argv));
  const Policy& policy = confined.policy();
  protocol::Plan plan{.backends = CORDON_TRY(backend_chain(settings)),
                      .argv = argv,
                      .watch = {.is_on = policy.watch},
                      .demands = {.require_full = policy.require_full},
                      .lifetime = {.setup_timeout_ms = settings.probe_timeout.count()},
                      .host = {.launcher = find_launcher(settings)}};
  if (plan.backends.empty()) return fail(codes::sandbox_unavailable, "cordon has no backend for this system");
  Strings untrusted = policy::paths_of(confined.writable_roots());
  base::append(untrusted, base::host_temp_directories());
  untrusted.insert(untrusted.end(), {policy.workspace, "/dev/shm"});
  if (base::contains(plan.backends, protocol::Backend::bwrap))
    plan.host.bwrap = find_bubblewrap(settings, untrusted);

  plan_files(confined, plan);
  if (plan.path_count() > protocol::few_paths) plan.lifetime.setup_timeout_ms += large_plan_allowance_ms;
  plan.host.ledger = base::leftovers_ledger();
  if (plan.backends[0] == protocol::Backend::windows_acl) CORDON_TRY(plan_access_lists(confined, plan));
  plan_guards(policy, plan);
  plan_windows_interop(policy, plan);
  CORDON_TRY(plan_limits_and_ports(policy, plan));
  plan_environment(confined, plan);
  plan_copies_of_settings(confined, plan);
  policy::ToolCaches found = policy::ToolCaches::find(confined, argv, environment);
  if (caches != nullptr) *caches = std::move(found.caches);
  plan_overlays(confined, std::move(found), plan);
  if (plan.watch.is_on && protocol::is_native(plan.backends[0])) {
    Strings benign;
    for (const std::string& path : policy.benign) benign.push_back(base::resolved_or_same(path));
    plan.watch.linked_to_stores = policy::places_linked_to_stores();
    plan.watch.noise = policy::noise_rules(policy::home_of(environment), benign);
  }
  if (plan.backends[0] == protocol::Backend::custom) {
    CORDON_TRY(plan_runner(settings, untrusted, plan));
  } else if (policy.guards.network == Network::hosts || plan.network.forwards_ports()) {
    CORDON_TRY(plan_proxy(policy.guards, environment, plan));
  }
  return plan;
}

Result<protocol::Plan> make_full_access_plan(const Strings& argv, const Policy& policy) {
  CORDON_TRY(check_argv(argv));
  if (policy.mode != Mode::danger_full_access)
    return fail(codes::usage, "only danger-full-access runs unconfined");
  if (const std::string name = policy::first_named_credential(policy.guards); !name.empty()) {
    return fail(codes::usage, base::concat("the credential ", base::quote(name),
                                           " needs the proxy, and danger-full-access has none"));
  }
  protocol::Plan plan{.backends = {protocol::Backend::none}, .argv = argv};
  CORDON_TRY(plan_limits_and_ports(policy, plan));
  return plan;
}

}  // namespace cordon::sandbox
