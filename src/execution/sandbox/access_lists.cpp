#include "execution/sandbox/access_lists.hpp"

#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::sandbox {

Result<std::string> entry_ledger() {
  const std::optional<std::string> base = base::xdg_directory("XDG_STATE_HOME", ".local/state");
  if (!base) return fail(codes::usage, "there is nowhere to list access entries: set USERPROFILE");
  return CORDON_TRY(base::resolve_path(base::child_of(*base, "cordon/acl"))).path;
}

Result<> plan_access_lists(const ConfinedPolicy& confined, protocol::Plan& plan) {
  const Policy& policy = confined.policy();
  if (policy.guards.network == Network::hosts)
    return fail(codes::sandbox_unavailable, "a host list needs a network namespace, which only Linux has");
  for (const std::string& path : policy.trusted) {
    const base::ResolvedPath resolved = CORDON_TRY(base::resolve_path(path));
    plan.keep.push_back(resolved.path);
    base::append(plan.keep, resolved.links);
  }
  if (policy.mode == Mode::workspace_write) {
    plan.lasting = {policy.workspace};
    if (!confined.cache_directory().empty()) plan.lasting.push_back(confined.cache_directory());
    plan.ledger = CORDON_TRY(entry_ledger());
    plan.keep.push_back(plan.ledger);
    if (base::is_within_any(plan.ledger, plan.write)) plan.trusted.push_back(plan.ledger);
  }
  return {};
}

}  // namespace cordon::sandbox
