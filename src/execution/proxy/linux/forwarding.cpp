#include "execution/proxy/forwarding.hpp"

#include "base/linux/descriptor_passing.hpp"
#include "execution/proxy/posix/nonblocking.hpp"
#include "execution/proxy/resolver.hpp"
#include "launcher/protocol/linux/proxy_handover.hpp"

namespace cordon::proxy {
namespace {

void forward(Socket& client, Socket& server) {
  // A database's connections may be silent for as long as they like.
  constexpr std::chrono::days idle{24};
  send_without_delay(client.descriptor.get());
  send_without_delay(server.descriptor.get());
  std::ignore = relay(client, server, {}, {}, idle);
}

}  // namespace

void forward_to_command(const Settings& settings, std::uint16_t port, Socket& client) {
  std::shared_ptr<const void> undelivered = settings.undelivered.lock();
  // A server on `localhost` may have chosen either family.
  std::optional<Result<Socket>> server = settings.own_loopback.dial(loopback_addresses(), port);
  if (!server || !*server) return client.cut();
  (*server)->undelivered = std::move(undelivered);
  forward(client, **server);
}

void forward_to_host(const Settings& settings, std::uint16_t port, const base::Descriptor& handover) {
  Result<Socket> server = dial(loopback_addresses(), port, Clock::now() + settings.limits.connect);
  std::shared_ptr<const void> undelivered = settings.undelivered.lock();
  if (!server || !base::send_descriptors(handover.get(), protocol::handover::connected, {})) return;
  std::optional<base::PassedDescriptors> passed = base::receive_descriptors(handover.get());
  if (!passed || passed->descriptors.empty()) return;
  Socket client{std::move(passed->descriptors[0]), {}, std::move(undelivered)};
  forward(client, *server);
}

}  // namespace cordon::proxy
