#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/confined_policy.hpp"
#include "cordon/outcome.hpp"

// Reads are not watched, so whether a hidden path made a command fail can only be guessed.

namespace cordon::sandbox {

struct FailedCommand {
  const std::vector<std::string>& argv;
  /// Where it started.
  const std::string& directory;
  /// A sample of both its streams. Absent if they went straight to the caller.
  std::optional<std::string_view> output;
};

/// Sets `facts.hidden_suspects`, and adds a note that names them and says how to allow them.
void explain_hidden_paths(const ConfinedPolicy& confined, const FailedCommand& command, SandboxFacts& facts);

}  // namespace cordon::sandbox
