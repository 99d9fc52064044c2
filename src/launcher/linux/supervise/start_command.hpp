#pragma once

#include "launcher/linux/confine/profile.hpp"
#include "launcher/linux/supervise/keeper.hpp"

namespace cordon::launcher {

struct StartedCommand {
  pid_t process = -1;
  Descriptor listener;
  /// Why exec failed, or 0. The process then exits with 126 or 127, as under a shell.
  int exec_error = 0;
};

/// Starts `argv` under `profile`, or unrestricted if that is null. With an empty `argv` the child applies the
/// profile and exits. On an error, nothing was executed.
[[nodiscard]] Result<StartedCommand> start_command(const std::vector<std::string>& argv,
                                                   const Profile* profile, const KeeperLinks& links);

}  // namespace cordon::launcher
