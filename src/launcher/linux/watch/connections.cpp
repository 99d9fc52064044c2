#include "launcher/linux/watch/connections.hpp"

#include <sys/socket.h>

#include "base/linux/bound_sockets.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "launcher/linux/watch/own_failure.hpp"

namespace cordon::launcher {
namespace {

constexpr std::size_t max_remembered_sockets = 4096;
constexpr int dns_port = 53;

const char* use_of_socket(const Call& call) {
  return call.action == Action::connect ? "connect" : "send";
}

bool is_listening(const std::string& abstract_name) {
  const Descriptor table = required(Descriptor(open("/proc/self/net/unix", O_RDONLY | O_CLOEXEC)));
  const std::string sockets = required(base::read_all(table.get(), 16 << 20)).value_or("");
  return sockets.contains(base::concat(" ", abstract_name, "\n")) ||
         sockets.contains(base::concat(" ", abstract_name, "@"));
}

}  // namespace

void ConnectionObserver::note_bind(const Call& call, const Resolved& target) {
  if (!plan_.network.guard_sockets) return;
  const bool is_abstract = call.target.path.empty();
  const bool is_new = is_abstract
                          ? !is_listening(call.address.text)
                          : !target.object && !base::is_within_any(target.path, plan_.network.allow_sockets);
  if (const auto bound = bound_.lock(); is_new && !own_failure && bound->size() < max_remembered_sockets)
    bound->insert(is_abstract ? call.address.text : target.path);
}

bool ConnectionObserver::is_own(const std::string& name, const Resolved& target) {
  auto bound = bound_.lock();
  if (bound->contains(name)) return true;
  // The kernel names an automatically bound socket with five hex digits.
  if (name.starts_with('@')) return name.size() == 6 && bound->contains("@");
  // Servers such as ssh bind under a temporary name and then move the socket within its directory.
  const std::string directory = base::parent_of(name);
  std::vector<std::string> neighbours;
  for (const std::string& path : *bound) {
    if (base::parent_of(path) == directory) neighbours.push_back(path);
  }
  bound.lock.unlock();
  return target.status.st_mtime >= started_ && std::ranges::any_of(neighbours, [](const std::string& path) {
           return !looked_up(pin(AT_FDCWD, path.c_str(), O_NOFOLLOW)) && errno == ENOENT;
         });
}

std::optional<protocol::Refusal> ConnectionObserver::examine(const Call& call, const Resolved& target) {
  if (call.address.family != AF_UNIX) return examine_internet(call);
  const bool is_abstract = call.target.path.empty();
  const std::string& name = is_abstract ? call.address.text : target.path;
  if (!plan_.network.guard_sockets || base::is_within_any(name, plan_.network.allow_sockets) ||
      is_own(name, target))
    return std::nullopt;
  const bool would_connect =
      is_abstract ? !has_own_network_ && is_listening(name)
                  : target.object && S_ISSOCK(target.status.st_mode) && may_access(target.object, W_OK);
  if (!would_connect) return std::nullopt;
  return protocol::Refusal{
      .operation = use_of_socket(call), .path = name, .rule = std::string(rules::sockets), .remedy = name};
}

bool ConnectionObserver::is_served_here(int port) {
  if (served_ports_.lock()->contains(port)) return true;
  if (base::tcp_listeners_on(port).empty()) return false;
  served_ports_.lock()->insert(port);
  return true;
}

std::optional<protocol::Refusal> ConnectionObserver::examine_internet(const Call& call) {
  const SocketAddress& address = call.address;
  const bool is_lookup = address.port == dns_port;
  if (!(has_own_network_ || is_brokered_) || address.port == 0) return std::nullopt;
  const bool is_local = address.is_loopback && !is_lookup;
  // The front drops this one again unless the host serves that port.
  if (is_local && !is_brokered_ && (call.action != Action::connect || is_served_here(address.port)))
    return std::nullopt;
  protocol::Refusal refusal{.operation = is_lookup ? "lookup" : use_of_socket(call),
                            .path = address.text,
                            .rule = std::string(rules::network)};
  // Many programs look up their own host name and do without the answer, or wait for a server of their own.
  if (is_lookup || is_local) refusal.noise = protocol::Noise::if_command_succeeds;
  if (!is_lookup && call.action == Action::connect) refusal.remedy = address.text;
  return refusal;
}

}  // namespace cordon::launcher
