#pragma once

#include <vector>

#include "cordon/approval.hpp"
#include "cordon/confined_policy.hpp"
#include "policy/host_pattern.hpp"

namespace cordon::approval {

/// What a grant of workspace-write makes writable, but for the cache directory. Empty for any other request.
[[nodiscard]] std::vector<PathRule> roots_opened_by_mode(const Escalation& escalation);

/// Whether `outer` names every host that `inner` does, whatever their ports.
[[nodiscard]] inline bool names_all_of(const policy::HostPattern& outer, const policy::HostPattern& inner) {
  using Scope = policy::HostPattern::Scope;
  return outer.scope == Scope::any || (outer.scope == inner.scope && outer.host == inner.host) ||
         (outer.scope == Scope::subdomains && inner.host.is_below(outer.host.text));
}
/// Whether it asks to use one of the user's keys, for its `effect`. It is put as a start is.
[[nodiscard]] bool is_key_use(const Escalation& escalation);

}  // namespace cordon::approval
