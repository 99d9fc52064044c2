#include "execution/sandbox/call_credentials.hpp"

namespace cordon::sandbox {

Result<std::shared_ptr<CallCredentials>> plan_credentials(const Policy& /*given*/,
                                                          const ConfinedPolicy& /*confined*/,
                                                          const std::vector<std::string>& /*environment*/,
                                                          protocol::Plan& /*plan*/) {
  return fail(codes::sandbox_unavailable, "a credential needs the proxy, which only Linux has");
}

std::vector<std::string> notes_of(const CallCredentials& /*call*/) {
  return {};
}

}  // namespace cordon::sandbox
