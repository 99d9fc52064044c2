#pragma once

#include <poll.h>

#include "launcher/linux/kernel.hpp"
#include "launcher/posix/deadline.hpp"

namespace cordon::launcher {

/// For the front: a socket on the host's network for each of the plan's published ports. It listens, unless
/// another call in `space` publishes that port now, or it is optional and taken.
[[nodiscard]] Result<std::vector<Descriptor>> open_published_ports(const protocol::Plan& plan, int space,
                                                                   std::vector<std::string>& notes);

/// For the keeper: accepts on those sockets, and hands the clients to the proxy.
class PublishedPorts {
 public:
  PublishedPorts(const protocol::Plan& plan, const std::vector<int>& sockets, int space, int proxy_channel);

  /// What to poll, and until when.
  [[nodiscard]] std::vector<pollfd> sources() const;
  [[nodiscard]] const Deadline& deadline() const { return next_try_; }
  void attend(std::span<const pollfd> polled);

 private:
  struct Port {
    int number;
    Descriptor socket;
    bool listens;
  };

  std::vector<Port> ports_;
  int space_;
  int proxy_channel_;
  Deadline next_try_;
};

}  // namespace cordon::launcher
