#include "execution/credentials/call_credentials.hpp"
#include "execution/credentials/remotes.hpp"
#include "policy/credentials.hpp"

namespace cordon::credentials {

Result<std::shared_ptr<CallCredentials>> plan_credentials(const Policy& given,
                                                          const ConfinedPolicy& /*confined*/,
                                                          const std::vector<std::string>& /*environment*/,
                                                          protocol::Plan& /*plan*/) {
  if (policy::first_named_credential(given.guards).empty() && !policy::uses_git_credential(given.guards))
    return nullptr;
  return fail(codes::sandbox_unavailable, "a credential needs the proxy, which only Linux has");
}

// No command can use the user's keys, so there is nothing for a new remote to gain.
Result<> pin_remotes(const std::string& /*repository*/) {
  return {};
}

Result<> pin_exposed_remotes(const ConfinedPolicy& /*confined*/) {
  return {};
}

}  // namespace cordon::credentials
