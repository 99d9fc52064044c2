#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace cordon::launcher {

/// A process in a session of its own that cleans up if this one is killed.
class Watchdog {
 public:
  Watchdog() = default;
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  /// It would end the process tree of `group` and remove `directories`. From `timeout_ms` on, unless that is
  /// 0, it keeps continuing this process, so that a command cannot outlast its timeout by stopping.
  [[nodiscard]] Result<> start(pid_t group, const std::vector<std::string>& directories,
                               std::int64_t timeout_ms);

 private:
  pid_t id_ = -1;
  base::Descriptor keep_alive_;
};

}  // namespace cordon::launcher
