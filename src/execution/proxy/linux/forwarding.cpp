#include "execution/proxy/forwarding.hpp"

#include "base/linux/descriptor_passing.hpp"
#include "execution/proxy/posix/nonblocking.hpp"
#include "execution/proxy/resolver.hpp"
#include "launcher/protocol/linux/proxy_handover.hpp"

namespace cordon::proxy {

void forward(Socket& client, Socket& server) {
  // A database's connections may be silent for as long as they like.
  constexpr std::chrono::days idle{24};
  send_without_delay(client.descriptor.get());
  send_without_delay(server.descriptor.get());
  std::ignore = relay(client, server, {}, {}, idle);
}

void forward_to_host(std::uint16_t port, const base::Descriptor& handover, Clock::duration patience) {
  Result<Socket> server = dial(loopback_addresses(), port, Clock::now() + patience);
  if (!server || !base::send_descriptors(handover.get(), protocol::handover::connected, {})) return;
  std::optional<base::PassedDescriptors> passed = base::receive_descriptors(handover.get());
  if (!passed || passed->descriptors.empty()) return;
  Socket client{std::move(passed->descriptors[0]), {}};
  forward(client, *server);
}

}  // namespace cordon::proxy
