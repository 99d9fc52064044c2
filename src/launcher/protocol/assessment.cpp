#include "launcher/protocol/assessment.hpp"

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::protocol {
namespace {

using base::concat;
using Strength = GuardStrength;

std::vector<std::string> find_gaps(const Plan& plan, const BackendFeatures& features) {
  std::vector<std::string> gaps;
  if (features.backend == Backend::custom) gaps.emplace_back("unverified-runner");
  // The profile allows by default, so a Mach service that does not check its client can write for it.
  if (features.backend == Backend::seatbelt) gaps.emplace_back("system-services");
  if (features.backend == Backend::windows_acl)
    gaps = {"everyone", "hard-links", "delete", "moved-files", "other-processes", "system-services"};
  if (features.backend == Backend::landlock && !features.watch) {
    gaps = {"metadata", "other-terminals"};
    if (features.landlock_abi < landlock_abi::truncation) gaps.emplace_back("truncate");
  }
  if (uses_mounts(features.backend)) {
    if (features.landlock_abi == 0) gaps.emplace_back("special-files");
    if (features.exposed_input && (!features.watch || features.landlock_abi == 0))
      gaps.emplace_back("inherited-input");
    if (features.exposed_output && !features.watch) gaps.emplace_back("inherited-output");
    if (features.receives_mounts && (!features.watch || features.landlock_abi == 0))
      gaps.emplace_back("later-mounts");
  }
  const bool closes_interop = !plan.network.masked_interop.empty() &&
                              (uses_mounts(features.backend) ||
                               (plan.network.guard_sockets && kernel_guards_sockets(plan, features)));
  if (plan.network.has_windows_interop && !closes_interop) gaps.emplace_back("windows-programs");
  return gaps;
}

/// A mount can cover only what exists and is no link. The watch refuses by name, which a race can beat.
Strength protection(const std::vector<std::string>& paths, const Plan& plan,
                    const BackendFeatures& features) {
  if (features.backend == Backend::windows_acl) return Strength::off;
  const auto can_be_mounted = [&](const std::string& path) {
    const base::FileKind kind = base::kind_of(path);
    return kind != base::FileKind::absent && kind != base::FileKind::link &&
           !base::is_within_any(path, plan.files.caseless);
  };
  if (features.backend != Backend::landlock && std::ranges::all_of(paths, can_be_mounted)) {
    return features.backend == Backend::custom ? Strength::best_effort : Strength::enforced;
  }
  // Seatbelt refuses an absent name, but perhaps not its other spellings.
  return features.watch || features.backend == Backend::seatbelt ? Strength::best_effort : Strength::off;
}

/// A mount hides only what exists at launch. Outside the roots, Landlock also hides what appears later.
Strength hiding(const Plan& plan, const BackendFeatures& features) {
  if (!plan.files.hides_any() || !(is_native(features.backend) || features.backend == Backend::seatbelt))
    return Strength::off;
  const base::PathSet roots(plan.files.write);
  const auto is_covered = [&](const std::string& path) {
    // Reads are not watched, so nothing but Landlock stands in the way of another spelling.
    if (base::is_within_any(path, plan.files.caseless))
      return features.landlock_abi > 0 && !roots.covers(path) && !plan.files.home.holds(path);
    const bool is_masked = (features.overlays_caches && base::is_within_any(path, plan.files.caches.paths)) ||
                           (features.overlays_temp && base::is_within_any(path, plan.files.temp.paths));
    return ((features.landlock_abi > 0 || is_masked || plan.files.home.holds(path)) && !roots.covers(path)) ||
           base::exists(path);
  };
  const bool is_home_covered =
      !plan.files.home.is_exposed && !base::is_within_any(plan.files.home.path, plan.files.caseless);
  return is_home_covered && std::ranges::all_of(plan.files.hide, is_covered) ? Strength::enforced
                                                                             : Strength::best_effort;
}

GuardReport with_limits(GuardReport guards, const Plan& plan, const BackendFeatures& features) {
  const Strength strength = features.has_cgroup ? Strength::enforced : Strength::best_effort;
  if (plan.processes.memory_limit > 0) guards["memory"] = strength;
  if (plan.processes.process_limit > 0) guards["processes"] = strength;
  if (!plan.commands.programs.empty())
    guards[std::string(commands_guard)] = features.watch ? Strength::best_effort : Strength::off;
  return guards;
}

std::unexpected<Error> unavailable(std::string why) {
  return fail(codes::sandbox_unavailable, std::move(why));
}

Result<> check_landlock_limits(const Plan& plan, const BackendFeatures& features) {
  if (!plan.files.trusted.empty()) {
    return unavailable(
        concat("cordon's own ", base::quote(plan.files.trusted[0]),
               " lies in a writable root, and Landlock cannot make a read-only hole there; move it "
               "(CORDON_STATE_DIR, XDG_CONFIG_HOME), narrow the workspace, or use --temp private"));
  }
  const base::PathSet roots(plan.files.write);
  Strings hidden = plan.files.hide;
  if (!plan.files.home.path.empty()) hidden.push_back(plan.files.home.path);
  for (const std::string& path : hidden) {
    if (!roots.covers(path)) continue;
    return unavailable(concat("Landlock cannot hide ", base::quote(path), ", which lies in a writable root"));
  }
  if (brokers_tcp(plan, features) || !(plan.lists_hosts() || plan.network.needs_ports())) return {};
  return unavailable(
      concat("without a network namespace, ", plan.lists_hosts() ? "a host list" : "a port", " needs ",
             features.landlock_abi < landlock_abi::tcp ? "Linux 6.7 (Landlock ABI 4)" : "the watch"));
}

Result<> check_seatbelt_limits(const Plan& plan) {
  if (!plan.network.proxy.empty())
    return unavailable("a host list needs a network namespace, which only Linux has");
  if (!allows_no_abstract_socket(plan)) return unavailable("only Linux has abstract sockets to allow");
  return {};
}

Result<> check_windows_limits(const Plan& plan) {
  if (plan.files.trusted.empty()) return {};
  return unavailable(concat("cordon's own ", base::quote(plan.files.trusted[0]),
                            " lies in a writable root, and windows-acl cannot make a read-only hole there; "
                            "move it, or narrow what is writable"));
}

}  // namespace

bool is_shortage(const Error& error) {
  return error.message.contains(past_the_limit) ||
         std::ranges::any_of(std::array{EMFILE, ENFILE, ENOMEM, EAGAIN}, [&](int number) {
           return error.message.contains(base::describe_errno(number));
         });
}

bool ChainFailure::add(Backend backend, const Error& error) {
  if (error.code == codes::enforcement_partial) error_.code = error.code;
  error_.message += concat(error_.message.empty() ? "" : "; ", to_string(backend), ": ", error.message);
  return !is_shortage(error);
}

bool allows_no_abstract_socket(const Plan& plan) {
  return std::ranges::none_of(plan.network.allow_sockets,
                              [](const std::string& name) { return name.starts_with('@'); });
}

bool brokers_tcp(const Plan& plan, const BackendFeatures& features) {
  return plan.network.is_closed && features.backend == Backend::landlock && features.watch &&
         features.landlock_abi >= landlock_abi::tcp;
}

bool kernel_guards_sockets(const Plan& plan, const BackendFeatures& features) {
  return features.landlock_abi >= landlock_abi::socket_paths && allows_no_abstract_socket(plan);
}

Assessment assess(const Plan& plan, const BackendFeatures& features) {
  if (features.backend == Backend::none) return {.guards = with_limits({}, plan, features)};
  std::vector<std::string> protected_paths = plan.files.protect;
  base::append(protected_paths, plan.files.protect_by_default);

  Strength sockets = Strength::off;
  if (plan.network.guard_sockets && features.watch) sockets = Strength::best_effort;
  if (plan.network.guard_sockets && kernel_guards_sockets(plan, features)) sockets = Strength::enforced;
  Strength network =
      plan.network.is_closed && is_native(features.backend) ? Strength::enforced : Strength::off;
  // The command's own connections are refused, but Mach services are another way to the same places.
  if (features.backend == Backend::seatbelt && plan.network.guard_sockets) sockets = Strength::best_effort;
  if (features.backend == Backend::seatbelt && plan.network.is_closed) network = Strength::best_effort;
  return {find_gaps(plan, features),
          with_limits({{"protect", protected_paths.empty() ? Strength::off
                                                           : protection(protected_paths, plan, features)},
                       {"sockets", sockets},
                       {"hide", hiding(plan, features)},
                       {"network", network}},
                      plan, features)};
}

Result<> check_promises(const Plan& plan, const BackendFeatures& features, const Assessment& achieved) {
  if (features.backend == Backend::none) return {};
  if (plan.files.limit_reads && (features.backend != Backend::landlock || plan.files.hides_any()))
    return unavailable("a list of readable paths needs the landlock backend, and no hidden path");
  if (!plan.files.binds.empty() && !uses_mounts(features.backend))
    return unavailable("one file cannot stand in for another without mounts");
  if (features.backend == Backend::landlock) {
    if (Result<> possible = check_landlock_limits(plan, features); !possible) return possible;
  }
  if (features.backend == Backend::seatbelt) {
    if (Result<> possible = check_seatbelt_limits(plan); !possible) return possible;
  }
  if (features.backend == Backend::windows_acl) {
    if (Result<> possible = check_windows_limits(plan); !possible) return possible;
  }

  if (plan.network.needs_ports() && !features.watch)
    return unavailable("a port cannot be forwarded without the watch");

  std::vector<std::pair<std::string, Strength>> asked;
  if (!plan.files.protect.empty())
    asked.emplace_back("protect", protection(plan.files.protect, plan, features));
  const auto strength_of = [&](const std::string& guard) {
    const auto found = achieved.guards.find(guard);
    return found == achieved.guards.end() ? Strength::off : found->second;
  };
  if (plan.files.hides_any()) asked.emplace_back("hide", strength_of("hide"));
  if (plan.network.is_closed) asked.emplace_back("network", strength_of("network"));
  const std::size_t must_be_enforced = plan.demands.require_full ? asked.size() : 0;
  for (const std::string& guard : plan.demands.needed_guards) asked.emplace_back(guard, strength_of(guard));
  for (const auto& [guard, strength] : asked) {
    if (strength != Strength::off) continue;
    return unavailable(concat("the ", guard, " guard cannot be given here",
                              is_native(features.backend) && !features.watch ? " without the watch" : ""));
  }

  for (const std::string& guard : plan.demands.enforced_guards) {
    if (strength_of(guard) == Strength::enforced) continue;
    return fail(codes::enforcement_partial, concat("the ", guard, " guard would not be enforced"));
  }
  for (const auto& [guard, strength] : std::span(asked).first(must_be_enforced)) {
    if (strength != Strength::enforced)
      return fail(codes::enforcement_partial, concat("the ", guard, " guard would be only best-effort"));
  }
  for (const std::string& gap : achieved.gaps) {
    if (!plan.demands.require_full &&
        (!plan.demands.limit_gaps || base::contains(plan.demands.allowed_gaps, gap)))
      continue;
    return fail(codes::enforcement_partial,
                "enforcement would be partial, with gaps: " + base::join(achieved.gaps, ", "));
  }
  return {};
}

}  // namespace cordon::protocol
