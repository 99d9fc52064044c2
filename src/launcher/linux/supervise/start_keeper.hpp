#pragma once

#include <array>

#include "launcher/linux/supervise/footprint.hpp"
#include "launcher/linux/supervise/signals.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::launcher {

/// The front's end of one attempt.
struct Keeper {
  /// The keeper, or the bubblewrap above it.
  pid_t process = -1;
  Descriptor channel;
  /// What bubblewrap itself prints.
  Descriptor complaints;
};

struct KeeperSetup {
  SignalState signals;
  Processors processors;
  /// Replacements for stdout and stderr, or -1.
  std::array<int, 2> outputs{-1, -1};
  int courier = -1;
};

[[nodiscard]] Result<Keeper> start_keeper(const protocol::Plan& plan, protocol::Backend backend,
                                          const KeeperSetup& setup);

[[nodiscard]] Result<base::Pipe> make_socket_pair();

}  // namespace cordon::launcher
