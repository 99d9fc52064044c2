#pragma once

#include "launcher/linux/kernel.hpp"
#include "launcher/linux/watch/call_queue.hpp"
#include "launcher/linux/watch/decode.hpp"

namespace cordon::launcher {

/// Serves the proxy's port and the allowed ports of the host's. Nothing listens on them, since other calls on
/// the same loopback could connect too. The watch connects the caller's socket to a port that exists for that
/// moment, and hands the other end to the proxy. Thread-safe.
class ForwardedConnections {
 public:
  /// With -1 for `proxy_channel`, it forwards nothing.
  ForwardedConnections(const protocol::Plan& plan, int proxy_channel, int proxy_port)
      : plan_(plan), proxy_channel_(proxy_channel), proxy_port_(proxy_port) {}

  [[nodiscard]] bool forwards(const SocketAddress& address) const;
  /// For such an address. Absent: it is left to the kernel, which refuses unless a server inside has the
  /// port.
  [[nodiscard]] std::optional<Response> connect(const SocketAddress& address, const Descriptor& client) const;

 private:
  const protocol::Plan& plan_;
  int proxy_channel_;
  int proxy_port_;
};

}  // namespace cordon::launcher
