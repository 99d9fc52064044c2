#pragma once

#include "launcher/linux/kernel.hpp"

// The holder is the first process of the PID namespace that a space's calls share, and keeps their closed
// network. It exits once the space has no front, and the kernel then ends whatever is left in it.

namespace cordon::launcher {

/// Returns once it holds `space_locks::holder` in the file `space`, or has failed. `server` is a pidfd, or
/// -1: while that process lives, the holder waits a while for the next call.
void start_space_holder(int space, bool closes_network, int server);

/// For a keeper in that PID namespace: the holder is to end its processes if it dies.
[[nodiscard]] Result<> announce_keeper();

}  // namespace cordon::launcher
