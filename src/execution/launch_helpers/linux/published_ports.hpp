#pragma once

#include <functional>

#include "launcher/protocol/plan.hpp"

namespace cordon::launch_helpers {

/// Listens on the host's loopback for each of the plan's published ports, and hands the clients to the proxy.
/// It waits for a port that another call in the session publishes, or that is optional and taken. It fails
/// only before it is `ready`.
[[nodiscard]] Result<> publish_ports(const protocol::Plan& plan,
                                     const std::function<void(const protocol::Strings&)>& ready);

}  // namespace cordon::launch_helpers
