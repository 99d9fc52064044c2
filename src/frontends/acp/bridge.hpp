#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "cordon/command.hpp"
#include "cordon/session.hpp"

namespace cordon::acp {

struct BridgeSetup {
  Config config;
  Session session;
  /// What the session's mode and kept grants are laid over.
  Policy policy;
  /// The agent, as it is started and as the log shows it.
  Command agent;
  Call call;
  /// Gets one line for a person, from any thread.
  std::function<void(std::string_view)> tell;
};

/// Connects the editor on this process's stdin and stdout with the agent, until either is gone; by then no
/// process is left. Gives the agent's outcome, or none if the editor went first. For a program, not a
/// library: it takes over the signals that `rpc::read_standard_input` does.
[[nodiscard]] Result<std::optional<Outcome>> serve(const BridgeSetup& setup);

}  // namespace cordon::acp
