#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "cordon/runner.hpp"

namespace cordon::acp {

struct BridgeSetup {
  /// Its one policy binds the agent and every request that is served for it.
  Runner runner;
  Command agent;
  /// Gets the lines for the editor piece by piece. If it is stuck, it outlives `serve`.
  std::function<void(std::string_view)> send;
  /// Gets one line for a person, from any thread.
  std::function<void(std::string_view)> tell;
};

/// Connects the editor on this process's stdin and stdout with the agent, until either is gone; by then no
/// process is left. Gives the agent's outcome, or none if the editor went first. For a program, not a
/// library: it takes over the signals that `rpc::read_standard_input` does.
[[nodiscard]] Result<std::optional<Outcome>> serve(const BridgeSetup& setup);

}  // namespace cordon::acp
