#pragma once

#include "cordon/command.hpp"
#include "policy/config/agent_places.hpp"

namespace cordon::agent {

/// Tells the changes to an agent's settings that start nothing and allow nothing, such as a theme, from the
/// rest.
class SettingsReview {
 public:
  [[nodiscard]] static Result<SettingsReview> of(const AgentProfile& profile, const config::Places& places);

  /// A `ChangeReviewer`.
  std::optional<std::string> operator()(const ProposedChange& change) const;

 private:
  [[nodiscard]] bool is_harmless(std::string_view path, const std::vector<std::string>& keys,
                                 const std::string& old_value, const std::string& new_value) const;

  /// Those that somebody is asked about.
  config::Paths settings_;
  config::Paths benign_;
  std::vector<config::Part> harmless_;
  /// What `{project}` stands for in a key.
  config::Paths projects_;
};

}  // namespace cordon::agent
