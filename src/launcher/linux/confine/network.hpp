#pragma once

#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {

/// A new network namespace starts with its loopback down.
[[nodiscard]] Result<> raise_loopback();

/// Listens on this namespace's loopback, sends the listener over `proxy_channel` to the proxy outside, and
/// points the usual variables of this process at it.
[[nodiscard]] Result<> open_proxy_port(int proxy_channel);

/// The other end of that. Invalid if the sender went away first.
[[nodiscard]] Descriptor receive_listener(int proxy_channel);

}  // namespace cordon::launcher
