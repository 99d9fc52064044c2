#pragma once

#include <string>
#include <vector>

#include "policy/config/agent_places.hpp"

namespace cordon::config {

/// The profile's `records`, and what cordon keeps among them for each workspace.
[[nodiscard]] std::vector<std::string> record_entries(const AgentProfile& profile, const Places& places);

/// The link-free paths of what an agent keeps about other projects than the workspace's, as of now.
[[nodiscard]] Result<Paths> records_of_other_projects(const AgentProfile& profile, const Places& places);
/// The same, but no directory stands for the records in it.
[[nodiscard]] Result<Paths> each_record_of_other_projects(const AgentProfile& profile, const Places& places);

/// Whether the agent would take it up in another project. One that names no project belongs to a run.
[[nodiscard]] bool names_another_project(const Part& record, const AgentProfile& profile,
                                         const Places& places);

}  // namespace cordon::config
