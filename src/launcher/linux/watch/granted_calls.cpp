// The part of the judge that asks for a grant while a refused call waits, and makes the calls that such
// grants cover. Neither Landlock nor the mounts can be widened, so the kernel would still refuse them.

#include <cstdio>

#include "base/path.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "launcher/linux/proc_files.hpp"
#include "launcher/linux/watch/executor.hpp"
#include "launcher/linux/watch/judge.hpp"
#include "launcher/linux/watch/own_failure.hpp"

namespace cordon::launcher {
namespace {

/// A rename may need two grants, and a name that has just changed hands another look.
constexpr int max_rounds = 8;

/// A call that the watch makes would pass through a sandbox that the command has started inside this one.
bool has_only_our_filter(const ProcFields& status) {
  const std::optional<std::uint64_t> inherited = ProcFields(own_process).first("Seccomp_filters");
  return inherited && status.first("Seccomp_filters") == *inherited + 1;
}

/// Caches and the like are writable too, but only in the command's view.
bool grants_all_names(const PathRules& paths, const Call& call, const CallNames& names,
                      bool by_name = false) {
  // A file that is granted by its name can be saved through another such file.
  const bool swaps_files = by_name && call.action == Action::rename && S_ISREG(names.source.status.st_mode) &&
                           (!names.target.object || S_ISREG(names.target.status.st_mode));
  const auto grants = [&](const std::string& path, Effect effect) {
    const PathRules::Verdict verdict = paths.may_write(path, swaps_files ? Effect::modify : effect);
    return verdict.allowed && verdict.rule == rules::grant;
  };
  // A granted path that is absent can be made, as the launcher would have made it.
  const Effect effect = call.action == Action::mkdir ? Effect::modify : effect_of(call);
  return grants(names.target.path, effect) &&
         (!has_source(call.action) ||
          grants(names.source.path, call.action == Action::link ? Effect::name : Effect::subtree));
}

bool takes_name(const Call& call) {
  return call.action == Action::rename || call.action == Action::unlink || call.action == Action::rmdir;
}

/// The kernel knows a root of the launch by its inode, so nothing else could be written under its name.
bool would_displace_root(const protocol::Plan& plan, const Call& call, const CallNames& names) {
  if (!takes_name(call)) return false;
  const base::PathSet roots(plan.files.write);
  const bool replaces_file = call.action == Action::rename && S_ISREG(names.target.status.st_mode);
  return (!replaces_file && roots.has_any_within(names.target.path)) ||
         (call.action == Action::rename && roots.has_any_within(names.source.path));
}

/// At launch, a mount or Landlock keeps a socket from being brought to where commands may connect.
bool could_open_a_socket(const protocol::Plan& plan, const Call& call, const CallNames& names) {
  if (!plan.network.guard_sockets || !has_source(call.action)) return false;
  const bool is_open_before = base::is_within_any(names.source.path, plan.network.allow_sockets);
  const bool is_open_after = base::is_within_any(names.target.path, plan.network.allow_sockets);
  const bool exchanges = call.action == Action::rename && (call.flags & RENAME_EXCHANGE) != 0;
  return is_open_before != is_open_after && (is_open_after || exchanges);
}

bool could_be_granted(const protocol::Refusal& refusal) {
  return refusal.rule != rules::trust && !refusal.remedy.empty();
}

}  // namespace

std::optional<Response> Judge::execute_if_granted(const Call& call, Refusals& refusals) {
  if (!watcher_.plan.watch.ask || (refusals.empty() && !widened_paths())) return std::nullopt;
  // Only the refusal shows that a restricted openat2 would take the way that the watch took.
  if (call.action == Action::open && call.number != 0 &&
      (refusals.empty() || (call.number & RESOLVE_IN_ROOT) != 0))
    return std::nullopt;
  const ProcFields status = caller_.status();
  const std::optional<mode_t> mask = status.first("Umask", 8);
  if (!mask || !has_only_our_filter(status)) return std::nullopt;
  const auto look_up = [&](Name name, bool is_acted_on) {
    // A call that makes or takes a name does not follow a link there, even before a final slash.
    while (is_acted_on && name.path.size() > 1 && name.path.ends_with('/')) name.path.pop_back();
    return find(name, Parent::needed);
  };

  for (int round = 0; round < max_rounds; ++round) {
    const CallNames names{
        look_up(call.target, effect_of(call) != Effect::modify),
        has_source(call.action) ? look_up(call.source, call.action == Action::rename) : Resolved{}};
    // The way to a name in the private home appears with its grant.
    const bool is_hidden = !watcher_.paths.may_read(names.target.path).allowed;
    if (own_failure || !(is_hidden || can_execute_on_host(call, names)) ||
        grants_all_names(watcher_.paths, call, names) || would_displace_root(watcher_.plan, call, names))
      break;
    const std::shared_ptr<const PathRules> widened = widened_paths();
    if (widened && grants_all_names(*widened, call, names, /*by_name=*/true)) {
      if (is_hidden && round > 0 && call.action == Action::mkdir && names.target.object) return Response{0};
      if (!can_execute_on_host(call, names)) break;
      if (std::optional<Response> made = execute_granted(call, names, *widened, *mask)) return made;
      continue;
    }
    if (widened) {
      Refusals remaining = examine(call, names, *widened);
      if (remaining.empty()) break;
      refusals = std::move(remaining);
    }
    if (own_failure || refusals.empty() || !std::ranges::all_of(refusals, could_be_granted)) break;
    protocol::Refusal first =
        attributed(widened && widened->may_write(refusals[0].path).allowed ? refusals.back() : refusals[0]);
    if (first.noise != protocol::Noise::no || !ask_for_grant(widened.get(), std::move(first))) break;
  }
  return std::nullopt;
}

std::optional<Response> Judge::execute_granted(const Call& call, const CallNames& names,
                                               const PathRules& widened, mode_t callers_umask) {
  if (!is_waiting()) return Response{ESRCH};
  if (could_open_a_socket(watcher_.plan, call, names)) return Response{EXDEV};
  // A file that was protected or granted at launch has to keep its inode, or lose its mount.
  if (takes_name(call) &&
      (is_mount_root(names.target.object) || base::contains(watcher_.plan.files.write, names.target.path)))
    return execute_past_mount(call, names, widened);
  save(call, CallPaths{names.target.path, names.source.path});
  return execute_on_host(watcher_.host_root, call, names, callers_umask);
}

bool Judge::ask_for_grant(const PathRules* seen, protocol::Refusal refusal) {
  const auto turn = watcher_.widened_plan.lock();
  if (widened_paths().get() != seen) return true;
  const protocol::Answer answer = watcher_.questions.ask(protocol::Question{
      .refusal = std::move(refusal), .arguments = caller_.arguments(), .wants_grant = true});
  if (!answer.allowed) return false;

  // Guards only ever add up, whatever the command does to the files that named them.
  protocol::Plan& widened = *turn ? **turn : turn->emplace(watcher_.plan);
  const auto is_lifted = [&](const std::string& path) { return base::contains(answer.granted, path); };
  std::erase_if(widened.files.protect, is_lifted);
  std::erase_if(widened.files.protect_by_default, is_lifted);
  std::erase_if(widened.files.protect_by_name, is_lifted);
  base::append(widened.files.write, answer.granted);
  base::append(widened.files.trusted, answer.trusted);
  base::append(widened.files.protect, answer.protect);
  watcher_.saver.cover(answer.granted);
  *watcher_.widened_paths.lock() = std::make_shared<PathRules>(widened, watcher_.features.backend);
  return true;
}

}  // namespace cordon::launcher
