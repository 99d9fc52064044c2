#pragma once

#include <ctime>
#include <set>

#include "launcher/linux/watch/locked.hpp"
#include "launcher/linux/watch/resolve.hpp"
#include "launcher/protocol/assessment.hpp"
#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

/// Works out whether the sockets guard or the closed network is why a connection will fail. Thread-safe.
class ConnectionObserver {
 public:
  ConnectionObserver(const protocol::Plan& plan, const protocol::BackendFeatures& features)
      : plan_(plan),
        has_own_network_(plan.network.is_closed && protocol::uses_mounts(features.backend)),
        is_brokered_(protocol::brokers_tcp(plan, features)) {}

  /// `target` is where a Unix socket's path leads.
  void note_bind(const Call& call, const Resolved& target);
  [[nodiscard]] std::optional<protocol::Refusal> examine(const Call& call, const Resolved& target);

 private:
  [[nodiscard]] std::optional<protocol::Refusal> examine_internet(const Call& call);
  [[nodiscard]] bool is_own(const std::string& name, const Resolved& target);
  [[nodiscard]] bool is_served_here(int port);

  const protocol::Plan& plan_;
  bool has_own_network_;
  /// Then it hears only of the connections to IP addresses that were refused.
  bool is_brokered_;
  std::time_t started_ = std::time(nullptr);
  Locked<std::set<std::string>> bound_;
  Locked<std::set<int>> served_ports_;
};

}  // namespace cordon::launcher
