#include "launcher/linux/watch/tcp_broker.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/xattr.h>

#include <algorithm>

#include "base/linux/bound_sockets.hpp"
#include "launcher/linux/watch/own_failure.hpp"

namespace cordon::launcher {
namespace {

constexpr int loopback_device = 1;
constexpr std::int64_t hosts_port_ms = 100;
constexpr std::size_t max_copies = 512;
constexpr std::size_t max_own_sockets = 1 << 16;

int call_with_address(int (*function)(int, const sockaddr*, socklen_t), const Descriptor& socket,
                      const Call& call) {
  const auto* const address = reinterpret_cast<const sockaddr*>(call.bytes.data());
  return function(socket.get(), address, call.bytes.size()) == 0 ? 0 : errno;
}

}  // namespace

std::optional<Response> TcpBroker::open(int family, int type, int protocol) {
  // Programs open a UDP socket only to ask about interfaces or routes. A Unix one serves for that, and
  // reaches no address. Resolvers, which do need a real one, ask for one that never waits.
  if ((type & ~SOCK_CLOEXEC) == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP))
    return Response::hand_in(Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)), type);
  if ((type & ~(SOCK_CLOEXEC | SOCK_NONBLOCK)) != SOCK_STREAM) return std::nullopt;
  // Landlock ignores the others, such as multipath TCP, which Go tries first.
  if (protocol != 0 && protocol != IPPROTO_TCP) return Response{EPROTONOSUPPORT};
  Descriptor made(socket(family, type | SOCK_CLOEXEC, IPPROTO_TCP));
  // The command cannot undo this, so no other machine reaches a server of its own, even one that never binds.
  if (!made ||
      setsockopt(made.get(), SOL_SOCKET, SO_BINDTOIFINDEX, &loopback_device, sizeof loopback_device) != 0)
    return Response{errno};
  if (!can_copy_descriptors()) {
    const auto copies = copies_.lock();
    if (copies->size() == max_copies) copies->pop_front();
    if (const std::optional<struct stat> status = required(status_of(made.get())))
      copies->push_back({true, static_cast<std::uint32_t>(status->st_ino),
                         required(Descriptor(fcntl(made.get(), F_DUPFD_CLOEXEC, 0)))});
  }
  return Response::hand_in(std::move(made), type);
}

TcpBroker::Socket TcpBroker::take(Caller& caller, int descriptor) {
  Caller::Borrowed borrowed = caller.borrow(descriptor);
  const std::optional<struct stat> status = status_of(borrowed.descriptor.get());
  std::array<char, 32> protocol{};
  if (!status || !S_ISSOCK(status->st_mode) ||
      getxattr(magic_link(borrowed.descriptor.get()).c_str(), "system.sockprotoname", protocol.data(),
               protocol.size() - 1) < 0 ||
      !std::string_view(protocol.data()).starts_with("TCP"))
    return {};
  Socket socket{true, static_cast<std::uint32_t>(status->st_ino)};
  const auto copies = copies_.lock();
  if (borrowed.is_same_description) {
    socket.descriptor = std::move(borrowed.descriptor);
  } else if (const auto copy = std::ranges::find(*copies, socket.inode, &Socket::inode);
             copy != copies->end()) {
    socket.descriptor = required(Descriptor(fcntl(copy->descriptor.get(), F_DUPFD_CLOEXEC, 0)));
  }
  // One that came from outside could be reached from anywhere.
  if (socket_option(socket.descriptor.get(), SO_BINDTOIFINDEX) != loopback_device) socket.descriptor.reset();
  return socket;
}

void TcpBroker::forget(const Socket& socket) {
  std::erase_if(*copies_.lock(), [&](const Socket& copy) { return copy.inode == socket.inode; });
}

int TcpBroker::bind(const Call& call, const Socket& socket) {
  if (!call.address.is_loopback) return EADDRNOTAVAIL;
  // As in a namespace. Docker allows these ports, and redirects 53 on the loopback to its resolver.
  if (!socket.descriptor || (call.address.port != 0 && call.address.port < IPPORT_RESERVED)) return EACCES;
  // With SO_REUSEPORT, it could take that server's clients.
  if (call.address.port != 0 && !are_own(base::tcp_listeners_on(call.address.port))) return EADDRINUSE;
  note_own(socket.inode);
  const int error = call_with_address(::bind, socket.descriptor, call);
  if (error == 0) forget(socket);
  return error;
}

std::optional<int> TcpBroker::connect_again(const Socket& socket) {
  // Its copy went when it was bound, or else when it was connected.
  if (!socket.descriptor)
    return can_copy_descriptors() || own_.lock()->contains(socket.inode) ? EACCES : EISCONN;
  const auto about = socket_option<tcp_info>(socket.descriptor.get(), TCP_INFO, IPPROTO_TCP);
  if (!about) return errno;
  if (about->tcpi_state == TCP_CLOSE) return std::nullopt;
  return about->tcpi_state == TCP_SYN_SENT ? EALREADY : EISCONN;
}

std::optional<int> TcpBroker::connect(const Call& call, const Socket& socket) {
  const std::vector<std::uint32_t> listeners = base::tcp_listeners_on(call.address.port);
  if (listeners.empty()) return ECONNREFUSED;
  // All of them, since the command could close its own at any moment.
  if (!are_own(listeners)) return std::nullopt;
  return call_with_address(::connect, socket.descriptor, call);
}

bool TcpBroker::has_own_server(int port) {
  if (port == hosts_port_ && !hosts_until_.has_passed()) return false;
  const std::vector<std::uint32_t> listeners = base::tcp_listeners_on(port);
  if (are_own(listeners)) return !listeners.empty();
  hosts_port_ = port;
  hosts_until_ = Deadline::in(hosts_port_ms);
  return false;
}

bool TcpBroker::are_own(const std::vector<std::uint32_t>& listeners) {
  return std::ranges::all_of(listeners, [&](std::uint32_t inode) {
    if (own_.lock()->contains(inode)) return true;
    const bool is_own = peers_.loopback_has_socket(inode);
    if (is_own) note_own(inode);
    return is_own;
  });
}

void TcpBroker::note_own(std::uint32_t inode) {
  const auto own = own_.lock();
  if (own->size() == max_own_sockets) own->clear();
  own->insert(inode);
}

}  // namespace cordon::launcher
