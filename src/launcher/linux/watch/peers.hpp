#pragma once

#include "launcher/linux/watch/call_queue.hpp"
#include "launcher/linux/watch/resolve.hpp"

namespace cordon::launcher {

/// The other calls of the session that hold nothing that this one lacks. Landlock keeps the command from
/// their processes and sockets as from the host's, so the watch signals and connects for it. Thread-safe.
class Peers {
 public:
  /// `space` is the file of the session's space, and `loopback` that of the calls that share a brokered
  /// loopback. Either may be -1.
  explicit Peers(int space, int loopback = -1) : space_(space), loopback_(loopback) {}

  /// Lets them reach this call too, and ends that.
  void join() const;
  void leave() const;

  /// Lets every call on the same loopback reach this one's TCP servers, as in a shared network namespace.
  void share_loopback() const;
  /// Whether a process of this call or of such a one has that socket open.
  [[nodiscard]] bool loopback_has_socket(std::uint32_t inode) const;

  /// Whether watching for signals is worth its cost. A terminal may outlast many calls.
  [[nodiscard]] bool may_be_signalled() const;

  // Each is absent if the call is not for a peer, and is so left to the kernel.
  [[nodiscard]] std::optional<Response> signal(const Syscall& entry, const seccomp_data& call, Caller& caller,
                                               const Credentials& credentials) const;
  /// The connection is made in the name of `credentials`. This thread needs `permitted` and has them
  /// afterwards.
  [[nodiscard]] std::optional<Response> connect(const Call& call, const Resolved& target,
                                                const PathRules& paths, int socket, Caller& caller,
                                                const Credentials& credentials, Capabilities permitted) const;

 private:
  [[nodiscard]] std::vector<pid_t> keepers() const;
  [[nodiscard]] std::vector<pid_t> processes() const;
  [[nodiscard]] bool holds_socket(const Call& call, const Resolved& target, const PathRules& paths) const;

  int space_;
  int loopback_;
};

}  // namespace cordon::launcher
