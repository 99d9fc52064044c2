#pragma once

#include <sys/types.h>

#include "base/descriptor.hpp"

namespace cordon::launcher {

/// The controlling terminal, if there is one. The command has a process group of its own, and can read the
/// terminal only while that group is in the foreground.
class Terminal {
 public:
  explicit Terminal(pid_t group);
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  explicit operator bool() const { return static_cast<bool>(device_); }
  /// Whether this process seems to be a whole job, so that nobody else in its group needs the terminal.
  [[nodiscard]] bool is_ours_alone() const;
  /// Fails unless our own group is in the foreground.
  bool lend();
  /// False if the command did not have it.
  bool take_back();

 private:
  base::Descriptor device_;
  pid_t group_;
  bool is_lent_ = false;
};

/// Only Linux makes a terminal that is opened during a spawn the new session's own.
void adopt_terminal();

}  // namespace cordon::launcher
