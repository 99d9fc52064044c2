#pragma once

#include <sys/types.h>

#include <vector>

#include "launcher/portable/signals.hpp"
#include "launcher/portable/terminal.hpp"
#include "launcher/posix/tap.hpp"
#include "launcher/protocol/status.hpp"

namespace cordon::launcher {

struct Surroundings {
  const SignalCatcher& signals;
  Terminal& terminal;
  std::vector<Tap> taps;
  /// The command is ended once this is no longer our parent. 0: never.
  pid_t parent = 0;
};

/// Stands in for `command`, a child that leads its process group, until it and its family have gone.
[[nodiscard]] protocol::Ending keep_vigil(const protocol::Plan& plan, pid_t command,
                                          const Surroundings& surroundings);

}  // namespace cordon::launcher
