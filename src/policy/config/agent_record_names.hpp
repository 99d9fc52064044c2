#pragma once

#include <string>
#include <string_view>

#include "policy/config/agent_places.hpp"

// The names that agents make of a project's path.

namespace cordon::config {

[[nodiscard]] std::string dshs_name_for(std::string_view path);

/// By any agent's rule.
[[nodiscard]] bool is_named_after_project(std::string_view name, const AgentProfile& profile,
                                          const Places& places);
/// A neighbour of the workspace can have such a name too.
[[nodiscard]] bool may_name_a_subdirectory(std::string_view name, const Places& places);

}  // namespace cordon::config
