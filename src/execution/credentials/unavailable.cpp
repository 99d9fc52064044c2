#include "execution/credentials/call_credentials.hpp"
#include "execution/credentials/file_identity.hpp"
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

std::optional<FileIdentity> identity_of(const std::string& /*path*/) {
  return std::nullopt;
}

}  // namespace cordon::credentials
