#include "policy/guard_reasons.hpp"

#include <algorithm>

#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/credential_stores.hpp"
#include "policy/credentials.hpp"
#include "policy/git/explanation.hpp"
#include "policy/private_home.hpp"
#include "policy/tool_table.hpp"

namespace cordon::policy {
namespace {

constexpr std::string_view where_credentials_are = "it is where credentials are kept";

bool holds_credentials(const Policy& policy, const std::string& path) {
  if (holds_named_credential(policy.guards, path)) return true;
  if (!base::contains(policy.guards.hide, credentials_list) && !base::contains(policy.guards.hide, home_list))
    return false;
  return std::ranges::any_of(credential_paths({}), [&](const std::string& store) {
    const Result<base::ResolvedPath> resolved = base::resolve_path(store);
    return resolved && base::is_within(path, resolved->path);
  });
}

std::string by_which_pattern(const std::vector<PatternMatch>& matches, const std::string& path) {
  const auto match = std::ranges::find_if(
      matches, [&](const PatternMatch& each) { return base::is_within(path, each.path); });
  return match == matches.end() ? "" : " with " + base::quote(match->pattern);
}

}  // namespace

std::string guard_reason(const ConfinedPolicy& confined, const PathRule& guard) {
  const Policy& policy = confined.policy();
  if (guard.rule == rules::trust) return "it is cordon's own, and decides what later commands may do";
  if (const PrivateHome* home = confined.private_home(); home != nullptr && guard.rule == rules::hide) {
    if (guard.path == home->rules.path) return "the home directory is private";
    if (base::contains(home->with_secrets, guard.path))
      return "it holds a secret; commands see it without that";
  }
  if (guard.rule == rules::hide)
    return holds_credentials(policy, guard.path)
               ? std::string(where_credentials_are)
               : "your settings hide it" + by_which_pattern(confined.hide_matches(), guard.path);
  if (guard.rule != rules::protect) return "";
  const auto& control_paths = confined.git_layout().control_paths;
  const auto control = control_paths.find(guard.path);
  if (base::contains(policy.guards.protect, guard.path))
    return "your settings protect it" + by_which_pattern(confined.protect_matches(), guard.path);
  if (control == control_paths.end()) return "your settings hide it, and only reading it is allowed";
  return std::string(git::describe(control->second));
}

std::vector<LiftedGuard> guards_lifted_by(Policy policy, const Widening& widening) {
  // Under read-only too, a grant of the hooks is a grant of the hooks.
  policy.mode = Mode::workspace_write;
  // Nothing is created before a yes, and cordon's own files cannot be granted at all.
  policy.cache_home.clear();
  policy.trusted.clear();
  policy.standing_write.clear();
  std::vector<LiftedGuard> lifted;
  const auto add = [&](const std::string& path, const Result<ConfinedPolicy>& before, const PathRule& by) {
    std::string reason = before ? guard_reason(*before, by) : "cordon could not check whether it is guarded";
    if (before && by.rule == rules::hide && holds_credentials(policy, path)) reason = where_credentials_are;
    if (!reason.empty()) lifted.push_back({path, by.rule, std::move(reason)});
  };
  const Result<ConfinedPolicy> hiding = ConfinedPolicy::from(policy);
  for (const std::string& path : widening.read)
    add(path, hiding, hiding ? hiding->may_read(path).by : PathRule{});

  // A path can be both hidden and protected.
  const Result<ConfinedPolicy> revealed =
      widening.read.empty() ? hiding : ConfinedPolicy::from(widen(policy, {.read = widening.read}));
  for (const std::string& path : widening.write) {
    const PathRule by = revealed ? revealed->may_write(path).by : PathRule{};
    if (const std::string_view opened = what_writing_opens(path); !opened.empty()) {
      lifted.push_back(
          {path, std::string(by.rule == rules::hide ? rules::hide : rules::protect), std::string(opened)});
      continue;
    }
    add(path, revealed, by);
    // Outside the writable roots no guard is in force yet, but a grant of its directory would have had one.
    if (by.rule != rules::mode) continue;
    if (const std::optional<git::Role> role = git::role_if_granted(path, revealed->policy()))
      lifted.push_back({path, std::string(rules::protect), std::string(git::describe(*role))});
  }
  return lifted;
}

}  // namespace cordon::policy
