#pragma once

#include <set>
#include <string>
#include <vector>

#include "policy/config/agent_places.hpp"

namespace cordon::config {

/// The profile's `records`, and what cordon keeps among them for each workspace.
[[nodiscard]] std::vector<std::string> record_entries(const AgentProfile& profile, const Places& places);

/// The link-free paths of what an agent keeps about other projects than the workspace's, as of now.
[[nodiscard]] Result<Paths> records_of_other_projects(const AgentProfile& profile, const Places& places);

struct SortedRecords {
  Paths own;
  /// Unlike above, no directory stands for the records in it.
  Paths others;
  /// The UUIDs of the conversations about the workspace's project.
  std::set<std::string> conversations;
};

[[nodiscard]] Result<SortedRecords> sort_records(const AgentProfile& profile, const Places& places);

/// For a directory that a record names.
[[nodiscard]] bool is_in_project(const std::string& path, const Places& places);

/// Whether the agent may take it up in another project.
[[nodiscard]] bool is_for_another_project(const Part& record, const AgentProfile& profile,
                                          const Places& places);
/// The same, as far as its path tells.
[[nodiscard]] bool is_name_of_another_project(const std::string& record, const AgentProfile& profile,
                                              const Places& places);

/// Those of the profile's `filtered` that lie in its state, with no link on the way. They may be absent.
[[nodiscard]] Result<std::vector<Part>> filtered_stores(const AgentProfile& profile, const Places& places);

}  // namespace cordon::config
