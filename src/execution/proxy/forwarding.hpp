#pragma once

#include "execution/proxy/socket.hpp"

// Connections of published and local ports, which the proxy copies without reading them.

namespace cordon::proxy {

void forward(Socket& client, Socket& server);

/// Connects to `port` on the host's loopback, and if that works, says so on `handover` and forwards the
/// client that follows there.
void forward_to_host(std::uint16_t port, const base::Descriptor& handover, Clock::duration patience);

}  // namespace cordon::proxy
