#include "frontends/cli/policy_flags.hpp"

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "launcher/protocol/backend.hpp"
#include "policy/config/policy_overlay.hpp"
#include "policy/host_lists.hpp"

namespace cordon::cli {
namespace {

using Paths = std::vector<std::string>;

/// Expands `~` and anchors each path at the current directory. An entry that starts with `@` is a name.
Result<Paths> anchored_paths(std::string_view flag, const Paths& given, bool takes_names) {
  Paths paths;
  for (const std::string& text : given) {
    if (text.empty()) return fail(codes::usage, base::concat("the path given to ", flag, " is empty"));
    const std::string path = CORDON_TRY(base::expand_home(text));
    const bool is_complete = base::is_absolute(path) || (takes_names && path.starts_with('@'));
    paths.push_back(is_complete ? path : base::child_of(CORDON_TRY(base::current_directory()), path));
  }
  return paths;
}

/// What widens the policy is resolved once, so that no link can redirect a server's later calls.
Result<Paths> widening_paths(const PolicyFlags& flags, std::string_view flag, const Paths& given,
                             bool takes_names) {
  Paths paths = CORDON_TRY(anchored_paths(flag, given, takes_names));
  for (std::string& path : paths) {
    if (base::is_absolute(path)) path = CORDON_TRY(flags.resolve_unplanted(flag, path));
  }
  return paths;
}

}  // namespace

Result<std::string> PolicyFlags::resolve_unplanted(std::string_view flag, const std::string& path) const {
  base::ResolvedPath resolved = CORDON_TRY(base::resolve_path(path));
  if (resolved.links.empty()) return std::move(resolved.path);
  Paths writable = base::host_temp_directories();
  writable.insert(writable.end(), {choose_workspace().value_or(""), "/dev/shm"});
  for (const std::string& link : resolved.links) {
    if (!base::is_within_any(link, writable) || base::is_within_any(resolved.path, writable)) continue;
    return fail(codes::usage, base::concat(flag, " would follow the symbolic link ", base::quote(link),
                                           ", which a command could have planted; if you mean it, name ",
                                           base::quote(resolved.path)));
  }
  return std::move(resolved.path);
}

void PolicyFlags::declare(Parser& parser) {
  parser.option("--mode", "MODE", mode, "read-only, workspace-write (the default) or danger-full-access");
  parser.option("--workspace", "DIR", workspace, "What workspace-write may write (default: this directory)");
  parser.option("--write", "PATH", write, "Also make this path writable; repeatable");
  parser.option("--temp", "AREA", temp, "shared (the host's /tmp and $TMPDIR) or private");
  parser.option("--protect", "PATH", protect, "Keep this path read-only inside a writable root; repeatable");
  parser.option("--hide", "PATH", hide, "Make this path, or @credentials, unreadable; repeatable");
  parser.option("--network", "on|off", network, "Leave the network open (the default) or close it");
  parser.option("--allow-host", "HOST[:PORT]", allow_hosts,
                "Close the network but for this host or @list; repeatable");
  parser.option("--allow-socket", "PATH", allow_sockets, "Allow connecting to this Unix socket; repeatable");
  parser.option("--device", "PATH", devices, "Allow this device, or @gpu; repeatable");
  parser.option("--preset", "NAME", preset, "Start from a named set of settings");
  parser.option("--backend", "NAME", backend, "Use this backend or none; see 'cordon doctor'");
  parser.flag("--require-full", require_full, "Refuse to run unless enforcement is full");
  parser.flag("--no-watch", no_watch, "Do not observe refusals");
  parser.option("--config", "FILE", config_path, "The config file");
}

Result<Config> PolicyFlags::load() const {
  Config config = CORDON_TRY(load_config(config_path));
  if (backend)
    config.provider.backend = protocol::to_string(CORDON_TRY(protocol::parse_selectable_backend(*backend)));
  return config;
}

Result<std::string> PolicyFlags::choose_workspace() const {
  if (workspace) return resolve_workspace(CORDON_TRY(base::expand_home(*workspace)));
  std::string here = CORDON_TRY(base::current_directory());
  const Result<base::ResolvedPath> home = base::resolve_path(base::home_directory().value_or("/"));
  if (base::is_root(here) || (home && base::is_within(home->path, here))) {
    return fail(codes::usage,
                base::concat("refusing ", base::quote(here), " as the workspace, since it ",
                             base::is_root(here) ? "is the root directory" : "holds the whole home directory",
                             "; go to a project directory, or name one with --workspace"));
  }
  return here;
}

Result<Policy> PolicyFlags::apply(Policy base, const Config& config) const {
  if (preset) base = overlaid(std::move(base), CORDON_TRY(config.preset(*preset)).settings);
  PolicyOverlay overlay;
  if (mode) overlay.mode = CORDON_TRY(parse_mode(*mode));
  if (temp) overlay.temp = CORDON_TRY(parse_temp_area(*temp));
  if (require_full) overlay.require_full = true;
  if (no_watch) overlay.watch = false;
  base::append(base.write, CORDON_TRY(widening_paths(*this, "--write", write, false)));
  overlay.allow_sockets = CORDON_TRY(widening_paths(*this, "--allow-socket", allow_sockets, true));
  overlay.devices = CORDON_TRY(widening_paths(*this, "--device", devices, true));
  overlay.protect = CORDON_TRY(anchored_paths("--protect", protect, false));
  overlay.hide = CORDON_TRY(anchored_paths("--hide", hide, true));
  if (network) overlay.network = CORDON_TRY(config::parse_network_switch(*network));
  if (!allow_hosts.empty()) {
    if (network) return fail(codes::usage, "--allow-host and --network cannot be used together");
    overlay.network = Network::hosts;
    overlay.allow_hosts = CORDON_TRY(policy::expand_host_patterns(allow_hosts));
  }
  Policy chosen = overlaid(std::move(base), overlay);
  const bool asks_for_guard =
      !protect.empty() || !hide.empty() || overlay.network.value_or(Network::on) != Network::on;
  if (asks_for_guard && chosen.mode == Mode::danger_full_access) {
    return fail(codes::usage,
                "danger-full-access applies no guard, so --protect, --hide, --network off and --allow-host "
                "cannot be given with it");
  }
  return chosen;
}

Result<Policy> PolicyFlags::policy(const Config& config) const {
  Policy chosen = CORDON_TRY(apply(config.policy(""), config));
  chosen.workspace = CORDON_TRY(choose_workspace());
  return chosen;
}

}  // namespace cordon::cli
