#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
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
  /// For a socket that leads to the command. The proxy delays its exit for this, until all is passed on.
  std::shared_ptr<const void> undelivered;
  /// The kernel tells only one call of a reset. To later ones it would look like an orderly end.
  bool was_reset = false;

  /// As recv and send, but once the peer has reset the connection, input never ends in order.
  [[nodiscard]] std::ptrdiff_t receive_some(char* buffer, std::size_t size);
  [[nodiscard]] std::ptrdiff_t send_some(std::string_view bytes);
  /// Makes `unread` at least `count` bytes long. Fails at the end of input.
  [[nodiscard]] Result<> fill(std::size_t count, Deadline deadline);
  [[nodiscard]] Result<> send(std::string_view bytes, Deadline deadline);
  [[nodiscard]] bool is_unix() const;
  /// Ends output and discards input until the peer closes. Closing on unread input would reset the
  /// connection, and the peer could lose the last bytes sent.
  void finish(Deadline deadline);
  /// Whether closing resets the connection, even if the process dies.
  void set_resets_on_close(bool resets) const;
  /// Makes closing reset it. First waits for the peer to have what was sent, which a reset discards.
  void cut() const;
};

/// Connects to whichever address answers first, giving each a head start over the next.
[[nodiscard]] Result<Socket> dial(const std::vector<policy::IpAddress>& addresses, std::uint16_t port,
                                  Deadline deadline);

/// Connects a socket that is not connected yet, and is of the address's family.
[[nodiscard]] Result<Socket> dial_from(base::Descriptor socket, const policy::IpAddress& address,
                                       std::uint16_t port, Deadline deadline);

/// Maps received bytes to the bytes to send, which stay valid until the next call. Empty: no change.
using Filter = std::function<Result<std::string_view>(std::string_view)>;

/// Copies both ways, `unread` first, until both ways have ended. An end of input is passed on as such, and a
/// side is read no faster than the other takes it. Fails with a filter's error, after `idle` of silence, or
/// if either side resets. A side whose input was not passed on to its end is then reset when it is closed.
[[nodiscard]] Result<> relay(Socket& client, Socket& server, const Filter& to_server, const Filter& to_client,
                             Clock::duration idle);

}  // namespace cordon::proxy
