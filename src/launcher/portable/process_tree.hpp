#pragma once

#include <sys/types.h>

#include <vector>

namespace cordon::launcher {

/// The command's process group, and the descendants of its members. POSIX has no way to find a process that
/// has left the group and lost its parent.
class ProcessTree {
 public:
  explicit ProcessTree(pid_t group) : group_(group) {}

  /// Returns how many processes it found.
  int send(int signal);
  [[nodiscard]] bool has_gone();

 private:
  [[nodiscard]] int survey();

  pid_t group_;
  /// Those outside the group, remembered since their parents may end first.
  std::vector<pid_t> strays_;
};

}  // namespace cordon::launcher
