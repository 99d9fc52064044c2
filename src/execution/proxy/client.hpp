#pragma once

#include "execution/proxy/settings.hpp"

namespace cordon::proxy {

/// Serves one connection to its end. A connection leads to one endpoint at most.
void serve_client(const Settings& settings, Socket& client);

}  // namespace cordon::proxy
