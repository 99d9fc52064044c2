#pragma once

#include <poll.h>

#include <array>

#include "launcher/linux/kernel.hpp"
#include "launcher/posix/deadline.hpp"
#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

/// While it lives, the children that this process starts are the kernel's first choice when the host runs out
/// of memory. It must be made while this process can still be traced.
class EndingPreference {
 public:
  /// `writable_proc` is a /proc that can be written, or -1 to do nothing.
  explicit EndingPreference(int writable_proc);
  EndingPreference(const EndingPreference&) = delete;
  EndingPreference& operator=(const EndingPreference&) = delete;
  ~EndingPreference();

  /// After root's privileges are gone, or the command could not choose a lower value for itself.
  void raise();

 private:
  Descriptor file_;
  std::string before_;
};

/// The same for a process that runs already.
void prefer_for_ending(int writable_proc, pid_t process);

/// Tells the keeper when the command has passed a limit: by a cgroup's events, or else by counting.
class Limits {
 public:
  /// `cgroup` is its directory, or -1.
  Limits(const protocol::Plan& plan, int cgroup);

  /// What to poll, and until when.
  [[nodiscard]] std::array<pollfd, 2> sources() const;
  [[nodiscard]] const Deadline& deadline() const { return next_count_; }

  /// True if the command is to be ended; `ending` then has the limit and the peak. An agent's command is
  /// ended here, by itself.
  [[nodiscard]] bool check(protocol::Ending& ending);
  /// The same without counting, for when the command has gone.
  [[nodiscard]] bool check_events(protocol::Ending& ending) const;

 private:
  [[nodiscard]] bool count(const std::vector<pid_t>& processes, protocol::Ending& ending) const;

  const protocol::Plan& plan_;
  int cgroup_;
  Descriptor memory_events_;
  Descriptor process_events_;
  Deadline next_count_;
};

}  // namespace cordon::launcher
