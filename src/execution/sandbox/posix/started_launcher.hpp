#pragma once

#include <memory>

#include "base/descriptor.hpp"
#include "base/process.hpp"
#include "execution/sandbox/launcher_process.hpp"

namespace cordon::sandbox {

struct StartedLauncher {
  base::Descriptor output;
  base::Descriptor errors;
  base::Descriptor records;
  /// Our copies of the reading ends of these two stay open, so that writing cannot raise SIGPIPE.
  base::Pipe cancel;
  base::Pipe briefing;
  base::Process process;
};

/// Gives `plan` to the launcher that `standby` holds if that one fits, and otherwise to a new one. Then
/// starts one for next time. `standby` may be null.
[[nodiscard]] Result<std::shared_ptr<StartedLauncher>> start_launcher(const std::string& launcher,
                                                                      protocol::Plan plan,
                                                                      const Command& command,
                                                                      Standby* standby);

}  // namespace cordon::sandbox
