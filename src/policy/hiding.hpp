#pragma once

#include <optional>

#include "cordon/confined_policy.hpp"
#include "policy/mount_table.hpp"
#include "policy/private_home.hpp"

// From the entries of `hide` and `read` to the paths that a launch hides.

namespace cordon::policy {

struct Hiding {
  std::vector<std::string> hidden;
  /// In a writable root: what is revealed, and the links that lead to what is hidden.
  std::vector<std::string> read_only;
  std::optional<PrivateHome> home;
};

/// Takes out of `policy.guards.hide` what a pattern has matched but the command needs.
[[nodiscard]] Result<Hiding> derive_hidden(Policy& policy, const std::vector<PathRule>& roots,
                                           const std::vector<PatternMatch>& matches,
                                           const MountTable& mounts);

}  // namespace cordon::policy
