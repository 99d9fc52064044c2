#pragma once

#include "cordon/config.hpp"

namespace cordon::config {

/// An agent's profile as settings, with its paths as they are on this machine now.
struct AgentLayer {
  [[nodiscard]] static Result<AgentLayer> make(const AgentChoice& agent, const std::string& workspace);

  [[nodiscard]] Policy over(Policy policy) const;

  PolicyOverlay settings;
  /// Those of other projects, where they cannot be hidden.
  std::vector<std::string> protected_records;
  /// Exceptions to guards. Each counts only where its guard is on.
  std::vector<std::string> hosts;
  std::vector<std::string> logins;
  std::vector<std::string> secrets;
  /// The agent's name, if danger-full-access is to be refused.
  std::string must_confine;
};

}  // namespace cordon::config
