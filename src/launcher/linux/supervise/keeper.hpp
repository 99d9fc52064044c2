#pragma once

#include "launcher/linux/supervise/footprint.hpp"
#include "launcher/linux/supervise/signals.hpp"
#include "launcher/protocol/status.hpp"

// Two processes stand between the caller and the command, and each cleans up if the other is killed.
// The front is the caller's child and stays outside. The keeper is the command's parent, shares its view of
// the filesystem, and runs the watch. Over their channel the keeper sends records, and the front single
// bytes.

namespace cordon::launcher {

/// Any other byte is a signal to pass on.
inline constexpr char cancel_request = 0;

struct KeeperLinks {
  int channel = -1;
  /// Leads to the proxy, if there is one.
  int courier = -1;
  SignalState signals;
  Processors processors;
};

/// Becomes the keeper. `setting` is how the backend's own preparations went.
[[noreturn]] void keep(const protocol::Plan& plan, const protocol::Host& host, const KeeperLinks& links,
                       const Result<>& setting);

}  // namespace cordon::launcher
