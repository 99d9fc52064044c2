#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cordon/agents.hpp"
#include "cordon/command.hpp"
#include "cordon/error.hpp"
#include "policy/config/agent_places.hpp"

namespace cordon::agent {

/// Follows the records that appear while an agent runs. Those that it has made itself stay open to it, but it
/// cannot make one whose name is another project's.
class LaterRecords {
 public:
  [[nodiscard]] static Result<LaterRecords> of(const AgentChoice& choice, const config::Places& places);

  /// This must outlive the command, and stay where it is.
  [[nodiscard]] LaterHidden hooks();
  /// The records of other projects that the agent has made or changed. Without the watch, all new ones.
  [[nodiscard]] config::Paths changed() const;
  /// For when it has ended. Returns those that it was kept from making.
  [[nodiscard]] config::Paths remove_placeholders();

 private:
  struct Call {
    std::string record;
    std::string stamp_before;
  };

  [[nodiscard]] std::string note_call(const std::string& path);
  [[nodiscard]] bool hold_place_of(const std::string& record);
  void sort_new_ones();
  [[nodiscard]] std::vector<config::Part> present() const;

  AgentProfile profile_;
  config::Places places_;
  config::Paths patterns_;
  std::set<std::string> at_start_;
  std::set<std::string> sorted_;
  std::set<std::string> of_others_;
  config::Paths to_hide_;
  bool hides_ = false;
  bool has_mounts_ = false;
  config::Paths placeholders_;
  /// The first on each path.
  std::map<std::string, Call> calls_;
};

}  // namespace cordon::agent
