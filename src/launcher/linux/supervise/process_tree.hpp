#pragma once

#include <sys/types.h>

#include <vector>

// A subreaper, or the first process of a PID namespace, stays an ancestor of everything it started.

namespace cordon::launcher {

[[nodiscard]] std::vector<pid_t> children_of(pid_t parent);
[[nodiscard]] std::vector<pid_t> descendants();
[[nodiscard]] std::vector<pid_t> descendants_of(pid_t ancestor);

/// The leader of the session or group that an agent has started this thread in, or 0 for the agent's own.
[[nodiscard]] pid_t command_leader_of(pid_t thread);

[[nodiscard]] bool has_children();
/// A container's init may never reap an orphan.
[[nodiscard]] bool init_is_the_hosts();

/// Kills and reaps every descendant, except the children in `spared` and theirs.
void kill_descendants(const std::vector<pid_t>& spared = {});

}  // namespace cordon::launcher
