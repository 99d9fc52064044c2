#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "execution/proxy/socket.hpp"

namespace cordon::proxy {

/// The loopback of the command's closed network, reached through sockets that the keeper makes there.
/// Thread-safe.
class OwnLoopback {
 public:
  OwnLoopback() = default;
  explicit OwnLoopback(int keeper) : keeper_(keeper) {}

  /// Tries an address of each family, in order, and waits while a server's backlog is full. Fails with
  /// `unreachable` if nothing listens. Absent if there is no keeper.
  [[nodiscard]] std::optional<Result<Socket>> dial(const std::vector<policy::IpAddress>& addresses,
                                                   std::uint16_t port) const;

 private:
  int keeper_ = -1;
};

}  // namespace cordon::proxy
