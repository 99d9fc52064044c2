#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "cordon/agents.hpp"
#include "cordon/command.hpp"
#include "cordon/error.hpp"
#include "policy/config/agent_places.hpp"

namespace cordon::agent {

/// Gives an agent its project's part of the files and directories that it keeps for all projects.
class FilteredStores {
 public:
  /// The agent's state directories must exist.
  [[nodiscard]] static Result<FilteredStores> prepare(const AgentChoice& choice,
                                                      const config::Places& places);

  [[nodiscard]] const std::vector<Substitute>& substitutes() const { return substitutes_; }
  /// For when the agent has ended. Adds to the originals the lines that it has written about this project.
  [[nodiscard]] Result<> hand_back();

 private:
  struct Lines {
    config::Part original;
    std::string copy;
    std::set<std::string> at_start;
  };

  [[nodiscard]] Result<> add_file(const config::Part& store, const std::string& directory);
  [[nodiscard]] Result<> add_directory(const config::Part& store, const std::string& directory);
  [[nodiscard]] Result<std::vector<std::string>> own_lines(std::string_view text,
                                                           const std::string& key) const;

  AgentProfile profile_;
  config::Places places_;
  std::vector<Substitute> substitutes_;
  std::vector<Lines> files_;
  /// A later run removes the directories of the copies, once these are closed.
  std::vector<base::Descriptor> locks_;
};

}  // namespace cordon::agent
