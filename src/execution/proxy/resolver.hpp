#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "execution/proxy/socket.hpp"

namespace cordon::proxy {

/// `localhost` and the names below it, which mean this machine wherever they are resolved (RFC 6761).
[[nodiscard]] inline bool is_localhost(std::string_view name) {
  return name == "localhost" || name.ends_with(".localhost");
}

[[nodiscard]] inline std::vector<policy::IpAddress> loopback_addresses() {
  return {*policy::parse_ip_address("127.0.0.1"), *policy::parse_ip_address("::1")};
}

/// At least one address, from the hosts file or DNS. A localhost name never reaches DNS.
[[nodiscard]] Result<std::vector<policy::IpAddress>> resolve(const std::string& name, Deadline deadline);

}  // namespace cordon::proxy
