#pragma once

#include <poll.h>

#include <span>

#include "execution/proxy/socket.hpp"

namespace cordon::proxy {

/// False if the deadline came before any event.
bool wait_for(std::span<pollfd> watched, Deadline deadline);
/// Whether the last call on a non-blocking descriptor failed only for now.
[[nodiscard]] bool should_retry();
/// The proxy forwards writes as they come; holding small ones back would only add delay.
void send_without_delay(int socket);

}  // namespace cordon::proxy
