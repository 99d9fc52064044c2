#pragma once

#include <linux/filter.h>

#include <vector>

namespace cordon::launcher {

struct FilterOptions {
  /// Send write-intent calls to a listener.
  bool watch = false;
  /// The watch makes metadata calls itself, so no other route to them may stay open.
  bool mediate = false;
  /// Landlock is too old to refuse truncation.
  bool mediate_truncation = false;
  bool broker_ptys = false;
  /// The command is able to change its credentials.
  bool privileged = false;
  /// It may be in a user namespace that has only its own user and group.
  bool has_one_id = false;
  bool watch_connections = false;
  bool watch_datagrams = false;
  bool watch_signals = false;
  bool watch_beginnings = false;
  /// With this, so is every start of a program but the first, which passes this address as its environment.
  /// Nobody is there yet to answer for that one.
  char** first_environment = nullptr;
  bool stays_in_cgroup = false;
  /// io_uring passes no filter. It is allowed only where nothing depends on one.
  bool allow_io_uring = false;
  /// `local`: no IP sockets. `brokered`: only those that the watch hands in.
  enum class Sockets { any, namespaced, local, brokered } sockets = Sockets::any;
  /// The keeper and the front. With no watch to ask, these are the processes that the command cannot change.
  std::vector<int> supervisors;
};

[[nodiscard]] std::vector<sock_filter> compile_filter(const FilterOptions& options);

/// Cannot be undone. Returns the listener if one is asked for, else 0; negative on failure. Safe after vfork.
[[nodiscard]] int install_filter(const std::vector<sock_filter>& program, bool with_listener);

}  // namespace cordon::launcher
