#pragma once

#include "policy/config/agent_places.hpp"

namespace cordon::config {

/// The link-free paths of what an agent keeps about other projects than the workspace's, as of now.
[[nodiscard]] Result<Paths> records_of_other_projects(const AgentProfile& profile, const Places& places);

}  // namespace cordon::config
