#pragma once

#include <deque>
#include <set>

#include "launcher/linux/watch/decode.hpp"
#include "launcher/linux/watch/locked.hpp"
#include "launcher/linux/watch/peers.hpp"

namespace cordon::launcher {

/// Gives a command without a network namespace a loopback, on the host's. Landlock refuses it every TCP bind
/// and connection, so the watch makes those that stay among the command's own servers, on a pinned socket and
/// from its own copy of the address. Thread-safe.
class TcpBroker {
 public:
  explicit TcpBroker(const Peers& peers) : peers_(peers) {}

  /// Answers socket(2). Absent if the command may have none of that kind.
  [[nodiscard]] std::optional<Response> open(int family, int type, int protocol);

  struct Socket {
    bool is_tcp = false;
    std::uint32_t inode = 0;
    /// The caller's own open file, if the watch can have it.
    Descriptor descriptor;
  };
  [[nodiscard]] Socket take(Caller& caller, int descriptor);

  // These return 0 or an errno.
  [[nodiscard]] int bind(const Call& call, const Socket& socket);
  /// For a socket that has a connection, or is making one. Absent if it is free to make one.
  [[nodiscard]] std::optional<int> connect_again(const Socket& socket);
  /// Absent if a server of the host's has that port.
  [[nodiscard]] std::optional<int> connect(const Call& call, const Socket& socket);
  /// For the keeper's loop alone.
  [[nodiscard]] bool has_own_server(int port);
  /// A copy would keep a connection or a port open after the command has closed it.
  void forget(const Socket& socket);

 private:
  [[nodiscard]] bool are_own(const std::vector<std::uint32_t>& listeners);
  void note_own(std::uint32_t inode);

  const Peers& peers_;
  /// Of the sockets that are not in use yet, where a container's profile keeps the watch from taking them
  /// back. Oldest first, which inode numbers do not tell.
  Locked<std::deque<Socket>> copies_;
  Locked<std::set<std::uint32_t>> own_;
  /// Where a server of the host's was last found, which takes a search of all processes.
  int hosts_port_ = -1;
  Deadline hosts_until_;
};

}  // namespace cordon::launcher
