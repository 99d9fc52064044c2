#pragma once

#include <vector>

#include "policy/host_pattern.hpp"

namespace cordon::proxy {

/// Makes this process the proxy: it accepts on stdin and reports refusals on stdout. Returns only if it
/// cannot serve. The process exits with 0 on SIGTERM, or once nobody reads stdout.
[[nodiscard]] Result<> serve(std::vector<policy::HostPattern> allowed);

}  // namespace cordon::proxy
