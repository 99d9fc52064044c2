#pragma once

#include <functional>

#include "execution/sandbox/launcher_process.hpp"

namespace cordon::sandbox {

/// For a command that takes this process's place; see `StandIn`.
struct Foreground {
  std::function<Result<protocol::Status>(protocol::Plan&, const LauncherHooks&)> run;
  /// Even where that takes reading stderr on its way through.
  bool wants_verdict = false;
  /// As in `protocol::EnvironmentRules::changes`.
  std::vector<std::string> variables;
};

/// Every command's way from its policy to its outcome. `foreground` may be null.
[[nodiscard]] Result<Outcome> run_command(Provider& provider, const Policy& policy, const Command& command,
                                          const Foreground* foreground);

}  // namespace cordon::sandbox
