#pragma once

#include "execution/proxy/route.hpp"

namespace cordon::proxy {

/// Serves a tunnel to one of a credential's hosts, which the client has been told is open. It opens TLS and
/// passes each request on with its credentials. What is not TLS is copied unread, unless the route is local.
[[nodiscard]] Result<> intercept(const Settings& settings, Socket& client, Route& route,
                                 const policy::Endpoint& endpoint);
/// The same for a client that speaks plain HTTP, to a server that speaks TLS.
[[nodiscard]] Result<> add_tls(const Settings& settings, Socket& client, Route& route,
                               const policy::Endpoint& endpoint);

}  // namespace cordon::proxy
