#pragma once

#include <cstdint>
#include <string>

#include "cordon/error.hpp"

namespace cordon::proxy {

/// Asks the proxy on loopback for HOST:PORT, then copies stdin there and the answers to stdout until they
/// end.
[[nodiscard]] Result<> tunnel_standard_streams(std::uint16_t proxy_port, const std::string& target);

}  // namespace cordon::proxy
