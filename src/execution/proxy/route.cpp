#include "execution/proxy/route.hpp"

#include "base/linux/bound_sockets.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/proxy/failure.hpp"
#include "execution/proxy/handshake.hpp"
#include "execution/proxy/resolver.hpp"

namespace cordon::proxy {
namespace {

using Addresses = std::vector<policy::IpAddress>;

// Each attempt holds a descriptor, and a name's owner chooses how many addresses it has.
constexpr std::size_t most_attempts_per_family = 4;

std::unexpected<Error> refuse(const Settings& settings, const policy::Endpoint& endpoint,
                              protocol::ProxyReport::Kind reason, std::string_view explanation) {
  const std::string name = to_string(endpoint);
  settings.report({reason, name});
  return fail(failure::refused,
              base::concat("the sandbox's network policy refused ", name, ": ", explanation));
}

Result<Addresses> addresses_of(const Settings& settings, const policy::Host& host, Deadline deadline) {
  return host.address ? Addresses{*host.address} : settings.resolve(host.text, deadline);
}

Result<Addresses> apply_address_rule(const Settings& settings, const policy::Endpoint& endpoint,
                                     Addresses addresses) {
  if (settings.reaches_everything) return addresses;
  const policy::Host first = policy::Host::of(addresses.front());
  std::erase_if(addresses, [&](const policy::IpAddress& address) {
    return !policy::may_dial(settings.allowed, address, endpoint.port);
  });
  if (!addresses.empty()) return addresses;
  return refuse(settings, endpoint, protocol::ProxyReport::Kind::address_not_public,
                base::concat("its address ", first.text, " is not public, and is not itself on the list"));
}

// IPv4 and IPv6 in turn, so that a family with no working route costs one attempt.
Addresses in_dialling_order(const Addresses& addresses) {
  Addresses v4;
  Addresses v6;
  for (const policy::IpAddress& address : addresses) (address.is_v4() ? v4 : v6).push_back(address);
  Addresses order;
  for (std::size_t index = 0; index < most_attempts_per_family; ++index) {
    if (index < v4.size()) order.push_back(v4[index]);
    if (index < v6.size()) order.push_back(v6[index]);
  }
  return order;
}

bool is_loopback(const policy::IpAddress& address) {
  const Addresses loopback = loopback_addresses();
  return address.is_within(loopback[0], 8) || address == loopback[1];
}

Result<Route> go_direct(const Settings& settings, const policy::Endpoint& endpoint, Deadline deadline) {
  Addresses addresses = CORDON_TRY(addresses_of(settings, endpoint.host, deadline));
  addresses = CORDON_TRY(apply_address_rule(settings, endpoint, std::move(addresses)));
  Route route{.is_local = std::ranges::all_of(addresses, is_loopback)};
  route.socket = CORDON_TRY(dial(in_dialling_order(addresses), endpoint.port, deadline));
  return route;
}

Result<Route> go_through(const Upstream& upstream, const Settings& settings, Protocol protocol,
                         const policy::Endpoint& endpoint, Deadline deadline) {
  // Behind a proxy, outside names often do not resolve at all. Only what needs no lookup can be checked.
  if (endpoint.host.address) {
    CORDON_TRY(apply_address_rule(settings, endpoint, {*endpoint.host.address}));
  } else if (is_localhost(endpoint.host.text)) {
    CORDON_TRY(apply_address_rule(settings, endpoint, loopback_addresses()));
  }
  const Addresses addresses = CORDON_TRY(addresses_of(settings, upstream.endpoint.host, deadline));
  Route route;
  route.socket = CORDON_TRY(dial(in_dialling_order(addresses), upstream.endpoint.port, deadline));
  if (protocol == Protocol::http && upstream.kind == Upstream::Kind::http) {
    route.http_proxy = upstream;
  } else {
    CORDON_TRY(request_tunnel(route.socket, upstream, endpoint, deadline));
  }
  return route;
}

/// Empty unless the host means the machine that it is named on. Servers often print 0.0.0.0 as their address.
Addresses as_loopback(const policy::Host& host) {
  if (!host.address) return is_localhost(host.text) ? loopback_addresses() : Addresses{};
  return is_loopback(*host.address) || host.text == "0.0.0.0" || host.text == "[::]"
             ? Addresses{*host.address}
             : Addresses{};
}

Result<Route> leave_sandbox(const Settings& settings, Protocol protocol, const policy::Endpoint& endpoint) {
  // Before any lookup: a DNS query is itself a way to send data out.
  if (!settings.reaches_everything && !policy::is_listed(settings.allowed, endpoint)) {
    if (!settings.ask || !settings.ask(endpoint))
      return refuse(settings, endpoint, protocol::ProxyReport::Kind::unlisted,
                    "it is not on the list of allowed hosts");
    Settings widened = settings;
    widened.allowed.push_back({.host = endpoint.host, .port = endpoint.port});
    return leave_sandbox(widened, protocol, endpoint);
  }
  const std::optional<Upstream> upstream =
      CORDON_TRY(choose_upstream(settings.environment, protocol, endpoint));
  const Deadline deadline = Clock::now() + settings.limits.connect;
  Result<Route> route = upstream ? go_through(*upstream, settings, protocol, endpoint, deadline)
                                 : go_direct(settings, endpoint, deadline);
  if (route || route.error().code == failure::refused) return route;
  return fail(failure::unreachable,
              base::concat("cannot reach ", to_string(endpoint),
                           upstream ? " through the upstream proxy" : "", ": ", route.error().message));
}

}  // namespace

Result<Route> open_route(const Settings& settings, Protocol protocol, const policy::Endpoint& endpoint) {
  const Addresses loopback = as_loopback(endpoint.host);
  std::optional<Result<Socket>> own =
      loopback.empty() ? std::nullopt : settings.own_loopback.dial(loopback, endpoint.port);
  if (!own) return leave_sandbox(settings, protocol, endpoint);
  if (*own) return Route{.socket = **std::move(own), .is_commands_own = true};
  if (own->error().code != failure::unreachable) return std::unexpected(own->error());
  // A command that waits for its server to start is refused nothing, and must not take an error page for it.
  if (!policy::is_listed(settings.allowed, endpoint) && base::tcp_listeners_on(endpoint.port).empty())
    return fail(failure::reset, "nothing listens there");
  Result<Route> route = leave_sandbox(settings, protocol, endpoint);
  if (!route && route.error().code == failure::unreachable && base::tcp_listeners_on(endpoint.port).empty())
    route.error().code = failure::reset;
  return route;
}

}  // namespace cordon::proxy
