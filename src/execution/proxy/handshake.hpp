#pragma once

#include "execution/proxy/http_parser.hpp"
#include "execution/proxy/socket.hpp"
#include "execution/proxy/upstream.hpp"

namespace cordon::proxy {

// The exchanges that come before a relay. Each leaves what follows its message in the socket's `unread`.

[[nodiscard]] Result<> receive_head(Socket& socket, HttpParser& parser, Deadline deadline);
/// As a server. False if the client cannot do without authentication, which it has then been told.
[[nodiscard]] Result<bool> greet_socks_client(Socket& client, Deadline deadline);
/// A request or a reply.
[[nodiscard]] Result<std::string> receive_socks_message(Socket& socket, Deadline deadline);
/// Asks the upstream proxy on `socket` to join it to `endpoint`.
[[nodiscard]] Result<> request_tunnel(Socket& socket, const Upstream& upstream,
                                      const policy::Endpoint& endpoint, Deadline deadline);

}  // namespace cordon::proxy
