// The judge's part for calls that make, bind or connect a socket.

#include <sys/socket.h>

#include "base/path.hpp"
#include "cordon/confined_policy.hpp"
#include "launcher/linux/watch/judge.hpp"
#include "launcher/linux/watch/own_failure.hpp"

namespace cordon::launcher {
namespace {

protocol::Refusal refusal_of_a_socket() {
  return {.operation = "socket",
          .path = "*:*",
          .rule = std::string(rules::network),
          .noise = protocol::Noise::if_command_succeeds};
}

}  // namespace

Response Judge::decide_socket(const seccomp_data& raw) {
  if (watcher_.options.sockets == FilterOptions::Sockets::brokered) {
    if (std::optional<Response> made = watcher_.tcp.open(
            static_cast<int>(raw.args[0]), static_cast<int>(raw.args[1]), static_cast<int>(raw.args[2])))
      return *std::move(made);
  }
  record(refusal_of_a_socket());
  return {EACCES};
}

// Whatever is left to the kernel here, Landlock refuses.
Response Judge::broker_tcp(const Call& call, int descriptor) {
  const TcpBroker::Socket socket = watcher_.tcp.take(caller_, descriptor);
  if (!required(is_waiting()) || own_failure) return {};
  if (socket.is_tcp && call.action == Action::send_to) return {};
  if (socket.is_tcp && call.action == Action::bind) return {watcher_.tcp.bind(call, socket)};
  std::optional<int> error = socket.is_tcp ? watcher_.tcp.connect_again(socket) : std::nullopt;
  if (error) return {error};
  if (socket.is_tcp && watcher_.forwarded.forwards(call.address))
    error = watcher_.forwarded.connect(call.address, socket.descriptor).value_or(Response{}).error;
  if (socket.is_tcp && !error && call.address.is_loopback && call.address.port != 0)
    error = watcher_.tcp.connect(call, socket);
  if (error == 0 || error == EINPROGRESS) watcher_.tcp.forget(socket);
  if (error) return {error};

  const bool is_local_udp = !socket.is_tcp && call.address.is_loopback;
  if (call.action == Action::bind || (is_local_udp && call.action == Action::send_to)) {
    record(refusal_of_a_socket());
  } else if (auto refusal = is_local_udp ? std::nullopt : watcher_.connections.examine(call, {})) {
    record(*std::move(refusal));
  }
  return {socket.is_tcp && call.address.is_loopback ? ECONNREFUSED : EACCES};
}

Response Judge::observe_connection(const Call& call, int socket) {
  if (call.action == Action::connect && watcher_.forwarded.forwards(call.address)) {
    const Caller::Borrowed client = caller_.borrow(socket);
    return watcher_.forwarded.connect(call.address, client.descriptor).value_or(Response{});
  }
  const Resolved target = call.target.path.empty() ? Resolved{} : find(call.target);
  if (call.action == Action::connect && call.address.family == AF_UNIX &&
      watcher_.plan.network.guard_sockets &&
      !base::is_within_any(target.path, watcher_.plan.network.allow_sockets) && !own_failure) {
    if (auto made = watcher_.peers.connect(call, target, watcher_.paths, socket, caller_, credentials_,
                                           watcher_.permitted))
      return *std::move(made);
  }
  if (const protocol::HomeRules& home = watcher_.plan.files.home;
      !target.object && home.holds(target.path) && watcher_.paths.may_read(target.path).path == home.path) {
    // The front drops this again unless the host has a socket there.
    record({.operation = "connect",
            .path = target.path,
            .rule = std::string(rules::sockets),
            .remedy = target.path});
    return {};
  }
  std::optional<protocol::Refusal> refusal = watcher_.connections.examine(call, target);
  if (!refusal) return {};
  const bool kernel_refuses =
      refusal->rule == rules::network || protocol::kernel_guards_sockets(watcher_.plan, watcher_.features);
  record(*std::move(refusal));
  return kernel_refuses ? Response{} : Response{EACCES};
}

}  // namespace cordon::launcher
