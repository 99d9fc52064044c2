#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// Messages on a blocking stream socket, each after its length in four bytes, highest first, as ssh-agent has
// them.

namespace cordon::base {

/// False if the peer has gone. Raises no SIGPIPE.
bool send_frame(int socket, std::string_view bytes);
/// Absent at the end of the stream, on an error, and for a message longer than `limit`.
[[nodiscard]] std::optional<std::string> receive_frame(int socket, std::size_t limit);

/// Sends a request, and waits for the reply.
[[nodiscard]] inline std::optional<std::string> round_trip(int socket, std::string_view request,
                                                           std::size_t limit) {
  return send_frame(socket, request) ? receive_frame(socket, limit) : std::nullopt;
}

}  // namespace cordon::base
