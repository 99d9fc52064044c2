#pragma once

#include <string>
#include <vector>

#include "cordon/sandbox.hpp"

// What kind of host this is, and what cordon lacks on it whatever the policy.

namespace cordon::sandbox {

struct Lack {
  std::string feature;
  /// What a user does without.
  std::string cost;
  std::string why;
  std::string fix;
};

struct Diagnosis {
  /// Any of apparmor, container, gvisor and wsl2.
  std::vector<std::string> traits;
  /// The same for a person. Empty on a plain host.
  std::string description;
  std::vector<Lack> lacks;
};

[[nodiscard]] Diagnosis diagnose_host(Provider& provider);

/// Lets that launcher use user namespaces where AppArmor restricts them.
[[nodiscard]] Result<std::string> apparmor_profile(const ProviderSettings& settings);

}  // namespace cordon::sandbox
