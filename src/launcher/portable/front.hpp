#pragma once

#include <sys/types.h>

#include <vector>

#include "launcher/portable/signals.hpp"
#include "launcher/portable/terminal.hpp"
#include "launcher/posix/supervision.hpp"
#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

struct FrontInputs {
  const SignalCatcher& signals;
  Terminal& terminal;
  std::vector<CapturedStream> captured;
  /// The command is ended once this is no longer our parent. 0: never.
  pid_t parent = 0;
};

/// Follows `command`, a child that leads its process group, until it and its descendants have gone.
[[nodiscard]] protocol::Ending supervise_command(const protocol::Plan& plan, pid_t command,
                                                 const FrontInputs& inputs);

}  // namespace cordon::launcher
