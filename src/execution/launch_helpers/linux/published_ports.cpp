#include "execution/launch_helpers/linux/published_ports.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/linux/descriptor_passing.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "launcher/protocol/linux/session_files.hpp"

namespace cordon::launch_helpers {
namespace {

constexpr int take_over_every_ms = 500;
constexpr int proxy_channel = 3;

struct Port {
  [[nodiscard]] bool claim(int space) const {
    return space < 0 || base::try_lock(space, {protocol::space_locks::first_published_port + number});
  }

  bool listen() {
    const sockaddr_in address{AF_INET, htons(number), {htonl(INADDR_LOOPBACK)}};
    return listens = bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
                     ::listen(socket.get(), SOMAXCONN) == 0;
  }

  std::uint16_t number;
  base::Descriptor socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  bool listens = false;
};

void hand_over_clients(std::vector<Port>& ports, int space) {
  for (;;) {
    // Clients wait in the kernel's queue until the proxy has room for them.
    pollfd room{proxy_channel, POLLOUT, 0};
    const bool has_room = poll(&room, 1, 0) > 0;
    std::vector<pollfd> sources{{STDIN_FILENO, POLLIN, 0}};
    for (const Port& port : ports)
      sources.push_back(has_room ? pollfd{port.listens ? port.socket.get() : -1, POLLIN, 0} : room);
    poll(sources.data(), sources.size(),
         std::ranges::all_of(ports, &Port::listens) ? -1 : take_over_every_ms);
    if (sources[0].revents != 0) return;
    for (Port& port : ports) {
      if (!has_room || !(port.listens || (port.claim(space) && port.listen()))) continue;
      const base::Descriptor client(
          accept4(port.socket.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (client) std::ignore = base::send_descriptors(proxy_channel, port.number, {client.get()});
    }
  }
}

}  // namespace

Result<> publish_ports(const protocol::Plan& plan,
                       const std::function<void(const protocol::Strings&)>& ready) {
  const int space = fcntl(proxy_channel + 1, F_GETFD) >= 0 ? proxy_channel + 1 : -1;
  std::vector<Port> ports;
  protocol::Strings notes;
  for (const std::string& name : plan.network.published_ports) {
    Port& port = ports.emplace_back(Port{base::parse_number<std::uint16_t>(name).value_or(0)});
    const int on = 1;
    CORDON_TRY(base::check(setsockopt(port.socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on),
                           "publish port " + name));
    // Clients inherit this, so one that nobody serves is reset.
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    setsockopt(port.socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    if (!port.claim(space) || port.listen()) continue;
    std::string why = base::system_failure("publish port " + name).error().message;
    if (!base::contains(plan.network.optional_ports, name)) return fail(codes::usage, std::move(why));
    notes.push_back("a kept grant is not in force: " + why);
  }
  ready(notes);
  hand_over_clients(ports, space);
  return {};
}

}  // namespace cordon::launch_helpers
