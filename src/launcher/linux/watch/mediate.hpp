#pragma once

#include <mutex>
#include <vector>

#include "launcher/linux/watch/resolve.hpp"

namespace cordon::launcher {

/// Makes metadata calls on the caller's behalf. This does decide: it checks the very object that it has
/// pinned, and acts on that object alone, so nothing that the command swaps meanwhile matters.
class Mediator {
 public:
  explicit Mediator(const PathRules& paths) : paths_(paths) {}

  [[nodiscard]] bool may_change(const Resolved& target);

  /// Returns 0 or an errno value.
  [[nodiscard]] static int perform(const Call& call, const Resolved& target);

 private:
  [[nodiscard]] bool is_in_this_namespace(const Resolved& target);

  const PathRules& paths_;
  /// One handle on each mount known to be ours, which keeps its id from being used again.
  std::vector<std::pair<std::uint64_t, Descriptor>> own_mounts_;
};

/// Landlock can grant /dev/pts only as a whole, the user's other terminals included. So the watch opens new
/// ptys for the command, and remembers which those are. Thread-safe.
class PtyBroker {
 public:
  /// Absent if `target` is neither the pty multiplexer nor one of the command's ptys. The descriptor is
  /// invalid, with errno set, if opening failed.
  [[nodiscard]] std::optional<Descriptor> open(const Resolved& target, int flags);

  [[nodiscard]] bool is_own(const Resolved& target);

 private:
  std::mutex mutex_;
  std::vector<Descriptor> terminals_;
};

}  // namespace cordon::launcher
