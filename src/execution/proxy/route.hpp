#pragma once

#include <optional>

#include "execution/proxy/settings.hpp"

namespace cordon::proxy {

struct Route {
  Socket socket;
  /// Set if the socket leads to an HTTP proxy that awaits a plain request, rather than to the endpoint.
  std::optional<Upstream> http_proxy;
  /// The socket leads straight to the endpoint, on a loopback address.
  bool is_local = false;
  /// It leads back into the sandbox.
  bool is_commands_own = false;
};

/// The only way out: checks the endpoint against the list and the address rule, reports a refusal, and
/// connects to what it checked. A loopback endpoint is first looked for in the sandbox.
[[nodiscard]] Result<Route> open_route(const Settings& settings, Protocol protocol,
                                       const policy::Endpoint& endpoint);

}  // namespace cordon::proxy
