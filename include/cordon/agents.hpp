#pragma once

#include <map>
#include <string>
#include <vector>

namespace cordon {

/// What an agent needs in order to run confined as a whole: one `[agents.NAME]` of the config, as it is
/// written there. docs/reference/agents.md explains each key.
struct AgentProfile {
  std::string name;
  std::string program;
  std::vector<std::string> state;
  std::vector<std::string> settings;
  std::vector<std::string> reported;
  std::vector<std::string> harmless;
  std::vector<std::string> records;
  std::vector<std::string> filtered;
  std::vector<std::string> benign;
  std::vector<std::string> copied;
  std::vector<std::string> linked;
  std::vector<std::string> hosts;
  std::vector<std::string> secrets;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  std::vector<std::string> briefing;
  std::vector<std::string> own_briefing;
  std::vector<std::string> conflicts;
  std::vector<std::string> command_wrapper;
  std::map<std::string, std::string> files;
};

/// The agent that a Runner's calls are for. Its profile is one more layer of settings, over the others.
struct AgentChoice {
  AgentProfile profile;
  /// Otherwise only its tools are confined, and all that they need is that its settings are protected.
  bool runs_inside = true;
  /// Otherwise danger-full-access is refused, since the profile does nothing there.
  bool allows_full_access = false;
  /// Otherwise the backend cannot hide what lies in a writable directory, and the records of other projects
  /// are only protected.
  bool hides_records = true;
  /// A directory of cordon's for the project's part of what is `filtered`. Empty: the backend has no mounts.
  std::string substitutes;
};

}  // namespace cordon
