#include "base/text.hpp"
#include "cordon/policy.hpp"

namespace cordon {

Policy widen(Policy policy, const Widening& widening) {
  policy.mode = std::max(policy.mode, widening.mode.value_or(policy.mode));
  base::append(policy.write, widening.write);
  base::append(policy.guards.reveal, widening.read);
  base::append(policy.guards.allow_sockets, widening.sockets);
  for (const auto* paths : {&widening.write, &widening.read, &widening.sockets})
    base::append(policy.approved, *paths);
  if (!widening.hosts.empty() && policy.guards.network == Network::off) {
    // A list that `off` had overruled must not come back with the one approved host.
    policy.guards.allow_hosts.clear();
    policy.guards.network = Network::hosts;
  }
  base::append(policy.guards.allow_hosts, widening.hosts);
  return policy;
}

}  // namespace cordon
