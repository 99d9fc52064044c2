#pragma once

#include <netinet/in.h>

#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {

/// A new network namespace starts with its loopback down.
[[nodiscard]] Result<> raise_loopback();

class LoopbackAddress {
 public:
  enum class Kind { v4, v6, v4_in_v6 };
  LoopbackAddress(Kind kind, int port);

  /// A TCP socket of its family that never waits.
  [[nodiscard]] Descriptor make_socket() const;
  /// Port 0 becomes the one that the kernel chose.
  [[nodiscard]] bool bind_to(const Descriptor& socket);
  /// Returns 0 or an errno.
  [[nodiscard]] int connect_from(const Descriptor& socket) const;
  [[nodiscard]] int port() const { return ntohs(storage_.sin6_port); }

 private:
  sockaddr_in6 storage_{};
  socklen_t size_;
};

struct ProxyPort {
  int number = 0;
  /// Keeps the number taken where nothing listens on it.
  Descriptor reservation;
};

/// Takes a port on this namespace's loopback, and sets `Plan::environment.with_proxy` in this process. Unless
/// connections are handed over one by one, it sends a listener to the proxy outside.
[[nodiscard]] Result<ProxyPort> open_proxy_port(const protocol::Plan& plan, bool hands_over_connections,
                                                int proxy_channel);

}  // namespace cordon::launcher
