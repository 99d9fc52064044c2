#pragma once

#include "launcher/linux/supervise/start_command.hpp"
#include "launcher/linux/watch/watcher.hpp"

namespace cordon::launcher {

/// The keeper's loop. Returns when the command and everything it started are gone. `watcher` may be null.
[[nodiscard]] protocol::Ending supervise_command(const protocol::Plan& plan, pid_t command,
                                                 const KeeperLinks& links, Watcher* watcher);

}  // namespace cordon::launcher
