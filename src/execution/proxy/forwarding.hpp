#pragma once

#include <cstdint>

#include "execution/proxy/settings.hpp"

// Connections of published and local ports, which the proxy copies without reading them.

namespace cordon::proxy {

/// Joins a client of a published port to the command's server.
void forward_to_command(const Settings& settings, std::uint16_t port, Socket& client);

/// Connects to `port` on the host's loopback, and if that works, says so on `handover` and forwards the
/// client that follows there.
void forward_to_host(const Settings& settings, std::uint16_t port, const base::Descriptor& handover);

}  // namespace cordon::proxy
