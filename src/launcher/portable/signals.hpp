#pragma once

#include <csignal>
#include <string>
#include <utility>
#include <vector>

#include "base/descriptor.hpp"

namespace cordon::launcher {

/// Turns signals into bytes on a descriptor for as long as it lives. A process has one at a time.
class SignalCatcher {
 public:
  explicit SignalCatcher(base::Pipe queue);
  SignalCatcher(const SignalCatcher&) = delete;
  SignalCatcher& operator=(const SignalCatcher&) = delete;
  ~SignalCatcher() { restore(); }

  [[nodiscard]] int descriptor() const { return queue_.read.get(); }
  /// The numbers of the signals that have come. Never waits.
  [[nodiscard]] std::string take() const;
  /// Puts back the caller's settings, which the command is to inherit.
  void restore() const;

 private:
  base::Pipe queue_;
  sigset_t blocked_before_{};
  std::vector<std::pair<int, struct sigaction>> actions_before_;
};

/// A fork whose child starts with every signal blocked, so that it cannot write to the parent's queue.
[[nodiscard]] pid_t fork_quietly();

/// Stops this process, or its whole group, until it is continued. False if the system discarded the stop, as
/// it does when no shell is there to continue us.
bool stop_until_continued(bool whole_group);

}  // namespace cordon::launcher
