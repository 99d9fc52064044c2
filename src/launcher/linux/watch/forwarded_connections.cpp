#include "launcher/linux/watch/forwarded_connections.hpp"

#include <netinet/tcp.h>
#include <poll.h>

#include <cstring>

#include "base/linux/descriptor_passing.hpp"
#include "base/text.hpp"
#include "launcher/linux/confine/network.hpp"
#include "launcher/protocol/linux/proxy_handover.hpp"

namespace cordon::launcher {
namespace {

constexpr int accept_ms = 1000;
constexpr int proxy_start_ms = 10'000;

bool hand_over(int channel, int port, const Descriptor& descriptor) {
  pollfd room{channel, POLLOUT, 0};
  return poll(&room, 1, proxy_start_ms) > 0 && base::send_descriptors(channel, port, {descriptor.get()});
}

sockaddr_in6 name_by(int (*get)(int, sockaddr*, socklen_t*), const Descriptor& socket) {
  sockaddr_in6 name{};
  socklen_t size = sizeof name;
  get(socket.get(), reinterpret_cast<sockaddr*>(&name), &size);
  return name;
}

/// Any call on this loopback can connect first.
Descriptor accept_only(const Descriptor& client, const Descriptor& listener) {
  const sockaddr_in6 expected = name_by(getsockname, client);
  for (pollfd waiting{listener.get(), POLLIN, 0}; poll(&waiting, 1, accept_ms) > 0;) {
    Descriptor accepted(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!accepted && errno != EAGAIN && errno != ECONNABORTED) break;
    const sockaddr_in6 peer = name_by(getpeername, accepted);
    if (std::memcmp(&peer, &expected, sizeof peer) == 0) return accepted;
  }
  return {};
}

/// Returns the socket on which the proxy awaits the client, if the host has a server on `port`.
Descriptor reach_host(int proxy_channel, int port) {
  Result<base::Pipe> pair = base::make_socket_pair(SOCK_SEQPACKET);
  if (!pair || !hand_over(proxy_channel, port, pair->write)) return {};
  pair->write.reset();
  const std::optional<base::PassedDescriptors> reply = base::receive_descriptors(pair->read.get());
  return reply && reply->number == protocol::handover::connected ? std::move(pair->read) : Descriptor();
}

}  // namespace

bool ForwardedConnections::forwards(const SocketAddress& address) const {
  return proxy_channel_ >= 0 && address.is_loopback && address.port != 0 &&
         (address.port == proxy_port_ ||
          base::contains(plan_.network.local_ports, std::to_string(address.port)));
}

std::optional<Response> ForwardedConnections::connect(const SocketAddress& address,
                                                      const Descriptor& client) const {
  using enum LoopbackAddress::Kind;
  // A program that waits for a connection calls connect again to learn how it went.
  const auto about = socket_option<tcp_info>(client.get(), TCP_INFO, IPPROTO_TCP);
  if (!about || about->tcpi_state != TCP_CLOSE) return std::nullopt;
  const Descriptor to_host =
      address.port == proxy_port_ ? Descriptor() : reach_host(proxy_channel_, address.port);
  if (address.port != proxy_port_ && !to_host) return std::nullopt;

  LoopbackAddress meeting(address.family == AF_INET ? v4 : address.text.starts_with('[') ? v6 : v4_in_v6, 0);
  const Descriptor listener = meeting.make_socket();
  if (!meeting.bind_to(listener) || listen(listener.get(), SOMAXCONN) != 0) return Response{errno};
  const int error = meeting.connect_from(client);
  if (error != 0 && error != EINPROGRESS) return Response{error};
  if (const Descriptor accepted = accept_only(client, listener))
    hand_over(to_host ? to_host.get() : proxy_channel_, protocol::handover::no_port, accepted);
  return Response{error};
}

}  // namespace cordon::launcher
