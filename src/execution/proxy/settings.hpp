#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "execution/proxy/own_loopback.hpp"
#include "execution/proxy/socket.hpp"
#include "execution/proxy/upstream.hpp"
#include "launcher/protocol/messages.hpp"
#include "policy/host_pattern.hpp"

namespace cordon::proxy {

class Credentials;
class TlsContexts;

struct Limits {
  std::size_t connections = 512;
  /// For a client to say where it wants to go.
  Clock::duration request = std::chrono::seconds(30);
  /// To resolve, to connect and to get through an upstream proxy.
  Clock::duration connect = std::chrono::seconds(30);
  /// With no byte moving either way.
  Clock::duration idle = std::chrono::minutes(15);
};

/// The functions are called from many threads at once.
struct Settings {
  std::vector<policy::HostPattern> allowed;
  Environment environment;
  std::function<Result<std::vector<policy::IpAddress>>(const std::string& name, Deadline)> resolve;
  /// Gets each refusal, and the reports of `Credentials`. The client is answered once it returns.
  std::function<void(const protocol::ProxyReport&)> report;
  Limits limits;
  /// If set, says whether an endpoint that is not listed may be reached after all. It may take long.
  std::function<bool(const policy::Endpoint&)> ask;
  /// Null if the call has none.
  std::shared_ptr<const Credentials> credentials;
  std::shared_ptr<const TlsContexts> tls;
  /// As in `policy::CredentialHandover`.
  std::string login;
  bool is_gateway = false;
  bool reaches_everything = false;
  OwnLoopback own_loopback;
  /// For `Socket::undelivered`.
  std::weak_ptr<const void> undelivered;
};

}  // namespace cordon::proxy
