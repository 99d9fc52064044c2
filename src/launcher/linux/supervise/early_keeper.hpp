#pragma once

#include <optional>

#include "launcher/linux/supervise/keeper.hpp"
#include "launcher/posix/deadline.hpp"

namespace cordon::launcher {

/// A keeper for the namespace backend, forked while the host still plans. That hides a tenth of a launch.
class EarlyKeeper {
 public:
  EarlyKeeper() = default;
  EarlyKeeper(const EarlyKeeper&) = delete;
  EarlyKeeper& operator=(const EarlyKeeper&) = delete;
  ~EarlyKeeper() { dismiss(); }

  void start();
  /// Takes it half a millisecond, in which the front can do other work.
  void close_network() const;
  /// Has it `prepare_and_keep`. Absent, and gone, if there is none that can serve.
  [[nodiscard]] std::optional<Keeper> take(const protocol::Plan& plan, const KeeperLinks& links);
  void dismiss();

 private:
  pid_t process_ = -1;
  base::Pipe channel_;
  /// Its mounts are the host's at the fork, so it will not do after a wait, as for a person's answer.
  Deadline stale_;
};

}  // namespace cordon::launcher
