#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "policy/ip_address.hpp"

namespace cordon::proxy {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

/// A connected, non-blocking stream.
struct Socket {
  base::Descriptor descriptor;
  /// Received and not yet used.
  std::string unread;

  /// Makes `unread` at least `count` bytes long. Fails at the end of input.
  [[nodiscard]] Result<> fill(std::size_t count, Deadline deadline);
  [[nodiscard]] Result<> send(std::string_view bytes, Deadline deadline) const;
  [[nodiscard]] bool is_unix() const;
  /// Ends output and discards input until the peer closes. Closing on unread input would reset the
  /// connection, and the peer could lose the last bytes sent.
  void finish(Deadline deadline);
};

/// Connects to whichever address answers first, giving each a head start over the next.
[[nodiscard]] Result<Socket> dial(const std::vector<policy::IpAddress>& addresses, std::uint16_t port,
                                  Deadline deadline);

/// Maps received bytes to the bytes to send, which stay valid until the next call. Empty: no change.
using Filter = std::function<Result<std::string_view>(std::string_view)>;

/// Copies both ways, `unread` first, until both ways have ended. An end of input is passed on as such, and a
/// side is read no faster than the other takes it. Fails with a filter's error, or after `idle` of silence.
[[nodiscard]] Result<> relay(Socket& client, Socket& server, const Filter& to_server, const Filter& to_client,
                             Clock::duration idle);

}  // namespace cordon::proxy
