#pragma once

#include <optional>
#include <vector>

#include "policy/host_pattern.hpp"

namespace cordon::proxy {

/// Makes this process the proxy: it accepts on stdin and reports refusals on stdout. Returns only if it
/// cannot serve. The process exits with 0 on SIGTERM, or once nobody reads stdout.
///
/// If stdin is a socket for messages, connections are handed over on it; see
/// `protocol/linux/proxy_handover.hpp`.
///
/// If it `asks`, it first writes `HOST:PORT ask` for a host that is not listed, and reads `y` or `n` back.
/// `credentials` is a socket to the call; see `policy/credential_handover.hpp`. `keeper`, or -1, gives
/// sockets on the command's loopback.
[[nodiscard]] Result<> serve(std::vector<policy::HostPattern> allowed, bool asks,
                             std::optional<int> credentials, int keeper);

}  // namespace cordon::proxy
