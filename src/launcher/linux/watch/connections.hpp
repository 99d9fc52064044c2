#pragma once

#include <ctime>
#include <mutex>
#include <set>

#include "launcher/linux/watch/resolve.hpp"
#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

/// Works out whether the sockets guard or the closed network is why a connection will fail. Thread-safe.
class ConnectionObserver {
 public:
  ConnectionObserver(const protocol::Plan& plan, protocol::Backend backend);

  /// `target` is where a Unix socket's path leads.
  void note_bind(const Call& call, const Resolved& target);
  [[nodiscard]] std::optional<protocol::Refusal> examine(const Call& call, const Resolved& target) const;

 private:
  [[nodiscard]] std::optional<protocol::Refusal> examine_internet(const Call& call) const;
  [[nodiscard]] bool is_own(const std::string& name, const Resolved& target) const;
  [[nodiscard]] bool is_served_here(int port) const;

  const protocol::Plan& plan_;
  bool has_own_network_;
  std::time_t started_;
  mutable std::mutex mutex_;
  std::set<std::string> bound_;
  mutable std::set<int> served_ports_;
};

}  // namespace cordon::launcher
