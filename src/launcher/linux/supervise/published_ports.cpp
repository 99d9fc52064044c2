#include "launcher/linux/supervise/published_ports.hpp"

#include <sys/socket.h>

#include "base/linux/descriptor_passing.hpp"
#include "base/text.hpp"
#include "launcher/linux/confine/network.hpp"
#include "launcher/protocol/linux/session_files.hpp"

namespace cordon::launcher {
namespace {

constexpr std::int64_t take_over_every_ms = 500;

bool claim_port(int space, int port) {
  return space < 0 || base::try_lock(space, {protocol::space_locks::first_published_port + port});
}

bool listen_on(const Descriptor& socket, int port) {
  return LoopbackAddress(LoopbackAddress::Kind::v4, port).bind_to(socket) &&
         listen(socket.get(), SOMAXCONN) == 0;
}

}  // namespace

Result<std::vector<Descriptor>> open_published_ports(const protocol::Plan& plan, int space,
                                                     std::vector<std::string>& notes) {
  std::vector<Descriptor> sockets;
  for (const std::string& name : plan.network.published_ports) {
    const int port = base::parse_number<std::uint16_t>(name).value_or(0);
    const Descriptor& socket =
        sockets.emplace_back(LoopbackAddress(LoopbackAddress::Kind::v4, port).make_socket());
    const int on = 1;
    CORDON_TRY(
        check(setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "publish port " + name));
    // Clients inherit this, so one that nobody serves is reset.
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    if (!claim_port(space, port) || listen_on(socket, port)) continue;
    std::string why = base::system_failure("publish port " + name).error().message;
    if (!base::contains(plan.network.optional_ports, name)) return fail(codes::usage, std::move(why));
    notes.push_back("a kept grant is not in force: " + why);
  }
  return sockets;
}

PublishedPorts::PublishedPorts(const protocol::Plan& plan, const std::vector<int>& sockets, int space,
                               int proxy_channel)
    : space_(space), proxy_channel_(proxy_channel) {
  for (std::size_t at = 0; at < sockets.size(); ++at) {
    Descriptor socket(sockets[at]);
    const bool listens = socket_option(socket.get(), SO_ACCEPTCONN) == 1;
    ports_.push_back({base::parse_number<int>(plan.network.published_ports.at(at)).value_or(0),
                      std::move(socket), listens});
    if (!listens) next_try_ = Deadline::in(take_over_every_ms);
  }
}

std::vector<pollfd> PublishedPorts::sources() const {
  std::vector<pollfd> sources;
  sources.reserve(ports_.size());
  // Clients wait in the kernel's queue until the proxy has room for them.
  pollfd room{proxy_channel_, POLLOUT, 0};
  const bool has_room = ports_.empty() || poll(&room, 1, 0) > 0;
  for (const Port& port : ports_)
    sources.push_back(has_room ? pollfd{port.listens ? port.socket.get() : -1, POLLIN, 0} : room);
  return sources;
}

void PublishedPorts::attend(std::span<const pollfd> polled) {
  const bool tries_again = next_try_.has_passed();
  if (tries_again) next_try_ = {};
  for (std::size_t at = 0; at < ports_.size(); ++at) {
    Port& port = ports_[at];
    if (tries_again && !port.listens) {
      port.listens = claim_port(space_, port.number) && listen_on(port.socket, port.number);
      if (!port.listens) next_try_ = Deadline::in(take_over_every_ms);
    }
    if (polled[at].revents == 0 || polled[at].fd == proxy_channel_) continue;
    const Descriptor client(accept4(port.socket.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (client) std::ignore = base::send_descriptors(proxy_channel_, port.number, {client.get()});
  }
}

}  // namespace cordon::launcher
