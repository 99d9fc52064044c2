#pragma once

#include <functional>

#include "launcher/linux/supervise/keeper.hpp"
#include "launcher/linux/watch/watcher.hpp"

namespace cordon::launcher {

struct KeeperInputs {
  const KeeperLinks& links;
  const SignalQueue& signals;
  const Reporter& report;
  /// May be null.
  Watcher* watcher;
  /// Reports the command's end, while what it has left runs on.
  std::function<void(const protocol::Ending&)> leave_running;
  bool has_own_network = false;
};

/// The keeper's loop. Returns when the command and everything it started are gone.
[[nodiscard]] protocol::Ending supervise_command(const protocol::Plan& plan, pid_t command,
                                                 const KeeperInputs& inputs);

}  // namespace cordon::launcher
