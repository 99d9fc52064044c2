#pragma once

#include <cstdint>

// Under `Sharing::hands_over_connections`, the keeper sends the proxy a descriptor for each connection:
// - with no port, a client of the proxy;
// - with a port, a TCP socket that is a client of that published port;
// - with a port, a Unix socket on which the proxy replies `connected` if it has reached that port on the
//   host's loopback. The client then follows on that socket.
//
// The proxy may always send the keeper a port and a Unix socket. If a server on that port can only be the
// command's, the keeper answers there with new TCP sockets of the command's network, for IPv4 and IPv6.
// Otherwise it closes it.

namespace cordon::protocol::handover {

inline constexpr std::uint16_t no_port = 0;
inline constexpr std::uint16_t connected = 1;

}  // namespace cordon::protocol::handover
