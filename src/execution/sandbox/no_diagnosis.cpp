#include "base/result.hpp"
#include "execution/sandbox/diagnosis.hpp"

namespace cordon::sandbox {

Diagnosis diagnose_host(Provider& /*provider*/) {
  return {};
}

Result<std::string> apparmor_profile(const ProviderSettings& /*settings*/) {
  return fail(codes::usage, "only Linux has AppArmor");
}

}  // namespace cordon::sandbox
