#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace cordon::sandbox {

/// The changes that call for a look.
struct WatchedChanges {
  /// Those that may get a new file. With true, writing to it counts too.
  std::map<std::string, bool> paths;
  /// Directories in which any new name counts.
  std::vector<std::string> directories;
  /// As in the hide guard, for new names right in `workspace`.
  std::vector<std::string> patterns;
  std::string workspace;
};

/// Says when to look at the host's files: by the clock at first, and later when inotify tells of a change.
class ViewAlarm {
 public:
  using Clock = std::chrono::steady_clock;

  ViewAlarm();

  [[nodiscard]] int descriptor() const { return wakeups_.get(); }
  /// For when that is readable.
  [[nodiscard]] bool has_rung();
  [[nodiscard]] bool wants_events() const;
  /// Before each look, since a directory may have been made or replaced.
  void listen_for(const WatchedChanges& changes);
  /// After a look that began at `start`.
  void rest(Clock::time_point start) const;
  void ring_soon() const;

 private:
  void wake_for(const base::Descriptor& source) const;
  void ring_in(std::chrono::nanoseconds pause) const;
  [[nodiscard]] bool may_match(const std::string& name) const;

  Clock::time_point launched_ = Clock::now();
  base::Descriptor wakeups_;
  base::Descriptor timer_;
  base::Descriptor events_;
  /// An event counts if it fits one of these three.
  std::set<std::string> names_;
  std::set<int> whole_watches_;
  std::vector<std::string> patterns_;
};

}  // namespace cordon::sandbox
