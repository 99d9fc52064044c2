#include "policy/guard_reasons.hpp"

#include <algorithm>

#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/git/explanation.hpp"
#include "policy/named_paths.hpp"

namespace cordon::policy {
namespace {

bool holds_credentials(const Policy& policy, const std::string& path) {
  const std::string list = "@credentials";
  if (!base::contains(policy.guards.hide, list)) return false;
  return std::ranges::any_of(expand_hidden(list).value_or(std::vector<std::string>()),
                             [&](const std::string& store) {
                               const Result<base::ResolvedPath> resolved = base::resolve_path(store);
                               return resolved && base::is_within(path, resolved->path);
                             });
}

}  // namespace

std::string guard_reason(const ConfinedPolicy& confined, const PathRule& guard) {
  const Policy& policy = confined.policy();
  if (guard.rule == rules::trust) return "it is cordon's own, and decides what later commands may do";
  if (guard.rule == rules::hide)
    return holds_credentials(policy, guard.path) ? "it is where credentials are kept"
                                                 : "your settings hide it";
  if (guard.rule != rules::protect) return "";
  const auto& control_paths = confined.git_layout().control_paths;
  const auto control = control_paths.find(guard.path);
  if (control == control_paths.end() || base::contains(policy.guards.protect, guard.path))
    return "your settings protect it";
  return std::string(git::describe(control->second));
}

std::vector<LiftedGuard> guards_lifted_by(Policy policy, const Widening& widening) {
  // Under read-only too, a grant of the hooks is a grant of the hooks.
  policy.mode = Mode::workspace_write;
  // Nothing is created before a yes, and cordon's own files cannot be granted at all.
  policy.cache_home.clear();
  policy.trusted.clear();
  const Result<ConfinedPolicy> confined = ConfinedPolicy::from(std::move(policy));
  std::vector<LiftedGuard> lifted;
  if (!confined) return lifted;
  const auto add = [&](const std::string& path, const PathVerdict& verdict) {
    if (std::string reason = guard_reason(*confined, verdict.by); !reason.empty())
      lifted.push_back({path, verdict.by.rule, std::move(reason)});
  };
  for (const std::string& path : widening.write) {
    if (base::contains(widening.read, path)) continue;
    const PathVerdict verdict = confined->may_write(path);
    add(path, verdict);
    // Outside the writable roots no guard is in force yet, but a grant of its directory would have had one.
    if (verdict.by.rule != rules::mode) continue;
    if (const std::optional<git::Role> role = git::role_if_granted(path, confined->policy()))
      lifted.push_back({path, std::string(rules::protect), std::string(git::describe(*role))});
  }
  for (const std::string& path : widening.read) add(path, confined->may_read(path));
  return lifted;
}

}  // namespace cordon::policy
