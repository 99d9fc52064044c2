#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/confined_policy.hpp"
#include "cordon/outcome.hpp"
#include "launcher/protocol/messages.hpp"

// Reads are not watched, so whether a hidden path made a command fail can only be guessed.

namespace cordon::sandbox {

struct FailedCommand {
  const std::vector<std::string>& argv;
  /// Where it started.
  const std::string& directory;
  /// A sample of both its streams. Absent if they went straight to the caller.
  std::optional<std::string_view> output;
};

/// The hidden paths that an agent's commands have named or, where they failed, may have needed.
class AgentSuspects {
 public:
  /// `text` is the command, at its start. Returns whether there are new ones.
  bool follow(const ConfinedPolicy& confined, const std::string& directory, const protocol::AgentRan& ran,
              std::string text);
  void add_to(SandboxFacts& facts) const;

 private:
  std::map<std::uint64_t, std::string> running_;
  std::vector<std::string> paths_;
};

/// Sets `facts.hidden_suspects`, and adds a note that names them and says how to allow them.
void explain_hidden_paths(const ConfinedPolicy& confined, const FailedCommand& command, SandboxFacts& facts);

}  // namespace cordon::sandbox
