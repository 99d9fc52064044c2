#pragma once

#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {

/// A new network namespace starts with its loopback down.
[[nodiscard]] Result<> raise_loopback();

/// Whether anything listens on this TCP port in the network namespace of `process`, a name in /proc.
[[nodiscard]] bool has_listener(std::string_view process, int port);

/// Listens on this namespace's loopback, sends the listener over `proxy_channel` to the proxy outside, and
/// sets `variables` in this process, as `Plan::with_proxy` has them.
[[nodiscard]] Result<> open_proxy_port(int proxy_channel, std::vector<std::string> variables);

/// The other end of that. Invalid if the sender went away first.
[[nodiscard]] Descriptor receive_listener(int proxy_channel);

}  // namespace cordon::launcher
