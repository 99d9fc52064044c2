#include "launcher/linux/confine/network.hpp"

#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>

#include "base/linux/descriptor_passing.hpp"
#include "base/text.hpp"
#include "launcher/posix/supervision.hpp"

namespace cordon::launcher {

Result<> raise_loopback() {
  const Descriptor any(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  std::memcpy(request.ifr_name, "lo", 3);
  request.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  return check(any ? ioctl(any.get(), SIOCSIFFLAGS, &request) : -1, "bring up the private loopback");
}

LoopbackAddress::LoopbackAddress(Kind kind, int port)
    : size_(kind == Kind::v4 ? sizeof(sockaddr_in) : sizeof(sockaddr_in6)) {
  const in_addr v4{htonl(INADDR_LOOPBACK)};
  if (kind == Kind::v4) {
    reinterpret_cast<sockaddr_in&>(storage_) = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = v4};
    return;
  }
  storage_ = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback};
  if (kind == Kind::v4_in_v6) inet_pton(AF_INET6, "::ffff:127.0.0.1", &storage_.sin6_addr);
}

Descriptor LoopbackAddress::make_socket() const {
  return Descriptor(socket(storage_.sin6_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

bool LoopbackAddress::bind_to(const Descriptor& socket) {
  auto* const generic = reinterpret_cast<sockaddr*>(&storage_);
  return socket && bind(socket.get(), generic, size_) == 0 && getsockname(socket.get(), generic, &size_) == 0;
}

int LoopbackAddress::connect_from(const Descriptor& socket) const {
  return socket && connect(socket.get(), reinterpret_cast<const sockaddr*>(&storage_), size_) == 0 ? 0
                                                                                                   : errno;
}

Result<ProxyPort> open_proxy_port(const protocol::Plan& plan, bool hands_over_connections,
                                  int proxy_channel) {
  LoopbackAddress address(LoopbackAddress::Kind::v4, 0);
  Descriptor socket = address.make_socket();
  if (!address.bind_to(socket)) return base::system_failure("open the proxy's port");
  if (!hands_over_connections) {
    CORDON_TRY(check(listen(socket.get(), SOMAXCONN), "open the proxy's port"));
    if (!base::send_descriptors(proxy_channel, 0, {socket.get()}))
      return base::system_failure("hand the port to the proxy");
    socket.reset();
  }
  std::vector<std::string> variables = plan.environment.with_proxy;
  for (std::string& change : variables) base::replace_all(change, "{port}", std::to_string(address.port()));
  apply_environment(variables);
  return ProxyPort{address.port(), std::move(socket)};
}

}  // namespace cordon::launcher
