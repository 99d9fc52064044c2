#pragma once

#include <vector>

#include "launcher/linux/watch/resolve.hpp"

namespace cordon::launcher {

/// Landlock can grant /dev/pts only as a whole, the user's other terminals included. So the watch opens new
/// ptys for the command, and remembers which those are.
class PtyBroker {
 public:
  /// Absent if `target` is neither the pty multiplexer nor one of the command's ptys. The descriptor is
  /// invalid, with errno set, if opening failed.
  [[nodiscard]] std::optional<Descriptor> open(const Resolved& target, int flags);

  [[nodiscard]] bool is_own(const Resolved& target);

 private:
  std::vector<Descriptor> terminals_;
};

}  // namespace cordon::launcher
