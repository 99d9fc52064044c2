// c-ares stands in for getaddrinfo, which in a static program would load the host's name-service modules.
#include <ares.h>
#include <netdb.h>

#include <array>

#include "base/text.hpp"
#include "execution/proxy/failure.hpp"
#include "execution/proxy/posix/nonblocking.hpp"
#include "execution/proxy/resolver.hpp"

// c-ares refers to these two, which would link those modules' loader in. No service is ever looked up.
// NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes the names.
extern "C" servent* __wrap_getservbyname(const char*, const char*) {
  return nullptr;
}
extern "C" int __wrap_getservbyport_r(int, const char*, servent*, char*, std::size_t, servent** found) {
  *found = nullptr;
  return 0;
}
// NOLINTEND(bugprone-reserved-identifier)

namespace cordon::proxy {
namespace {

// How often c-ares gets to notice a query that has timed out.
constexpr std::chrono::milliseconds tick{100};

struct Lookup {
  std::optional<int> status;
  std::vector<policy::IpAddress> addresses;
};

template <class Raw>
policy::IpAddress address_in(const Raw& raw) {
  return policy::IpAddress::from_octets({reinterpret_cast<const std::uint8_t*>(&raw), sizeof raw});
}

void on_answer(void* context, int status, int /*timeouts*/, ares_addrinfo* answer) {
  Lookup& lookup = *static_cast<Lookup*>(context);
  lookup.status = status;
  if (answer == nullptr) return;
  for (const ares_addrinfo_node* node = answer->nodes; node != nullptr; node = node->ai_next) {
    if (node->ai_family == AF_INET) {
      lookup.addresses.push_back(address_in(reinterpret_cast<sockaddr_in*>(node->ai_addr)->sin_addr));
    } else if (node->ai_family == AF_INET6) {
      lookup.addresses.push_back(address_in(reinterpret_cast<sockaddr_in6*>(node->ai_addr)->sin6_addr));
    }
  }
  ares_freeaddrinfo(answer);
}

void process_events(ares_channel channel) {
  std::array<ares_socket_t, ARES_GETSOCK_MAXNUM> sockets{};
  const unsigned wanted = ares_getsock(channel, sockets.data(), sockets.size());
  std::vector<pollfd> watched;
  for (unsigned index = 0; index < sockets.size(); ++index) {
    const unsigned bits = wanted >> index;
    const short events = (bits & 1 ? POLLIN : 0) | (bits >> ARES_GETSOCK_MAXNUM & 1 ? POLLOUT : 0);
    if (events != 0) watched.push_back({sockets[index], events, 0});
  }
  if (!wait_for(watched, Clock::now() + tick)) ares_process_fd(channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
  for (const pollfd& one : watched) {
    if (one.revents == 0) continue;
    ares_process_fd(channel, one.revents & ~POLLOUT ? one.fd : ARES_SOCKET_BAD,
                    one.revents & POLLOUT ? one.fd : ARES_SOCKET_BAD);
  }
}

Lookup look_up(const std::string& name, Deadline deadline) {
  std::string hosts_file_only = "f";
  ares_options options{};
  options.lookups = hosts_file_only.data();
  // A channel for each lookup shares nothing between threads and follows changes to resolv.conf.
  ares_channel channel = nullptr;
  const int started = ares_init_options(&channel, &options, is_localhost(name) ? ARES_OPT_LOOKUPS : 0);
  if (started != ARES_SUCCESS) return {started, {}};

  Lookup lookup;
  // Sorting would connect a UDP socket to each address, before any of them is checked.
  const ares_addrinfo_hints hints{.ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC};
  ares_getaddrinfo(channel, name.c_str(), nullptr, &hints, on_answer, &lookup);
  while (!lookup.status && Clock::now() < deadline) process_events(channel);
  const int status = lookup.status.value_or(ARES_ETIMEOUT);
  ares_destroy(channel);
  return {status, std::move(lookup.addresses)};
}

}  // namespace

Result<std::vector<policy::IpAddress>> resolve(const std::string& name, Deadline deadline) {
  Lookup lookup = look_up(name, deadline);
  if (!lookup.addresses.empty()) return std::move(lookup.addresses);
  if (is_localhost(name)) return loopback_addresses();
  const int status = lookup.status == ARES_SUCCESS ? ARES_ENODATA : *lookup.status;
  return fail(failure::unreachable, base::concat("the name does not resolve: ", ares_strerror(status)));
}

}  // namespace cordon::proxy
