#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <optional>

#include "execution/credentials/linux/broker.hpp"
#include "execution/credentials/linux/credential_clients.hpp"
#include "launcher/protocol/messages.hpp"
#include "policy/credential_handover.hpp"

namespace cordon::credentials {

/// One value that the proxy puts into requests.
struct Login {
  policy::CredentialHandover::Entry entry;
  std::function<Result<std::string>()> fetch;
  /// How long a value is used before it is fetched again, unless a server turns it down first.
  std::chrono::seconds life{0};
  /// Empty until it is needed.
  std::string value;
  std::chrono::steady_clock::time_point fetched;
};

/// Gives the call's proxies their authority and values. Under a host list, the launcher's proxy asks for
/// them. With the network open there is none, so this starts one, the gateway, at the first connection.
class WebLogins {
 public:
  explicit WebLogins(Broker& broker) : broker_(broker) {}

  void add(Login login) { logins_.push_back(std::move(login)); }
  /// A file of the user's with more certificates that servers may have.
  void add_roots(std::string file) { more_roots_.push_back(std::move(file)); }

  /// Readies the proxy, and returns its URL with its login. Under a host list, that is for
  /// `EnvironmentRules::with_proxy`.
  [[nodiscard]] Result<std::string> proxy_url(protocol::Plan& plan);
  /// Returns a socket that takes plain HTTP, and sends it on over TLS.
  [[nodiscard]] Result<std::string> plain_socket(std::string_view name, protocol::Plan& plan);

  /// The file with the authority and all the roots. It is there once `settle` has been called, as it is
  /// before the proxy answers its first client.
  [[nodiscard]] std::string bundle() const { return broker_.file("tools.pem"); }
  struct Trust {
    TrustedRoots roots;
    /// The key and the certificate.
    std::string authority;
  };
  [[nodiscard]] Result<Trust> settle();

  /// Whether the command, and so the proxy, can read the system's index of certificates.
  std::function<bool(const std::string&)> is_readable;

 private:
  void answer_proxy(int socket, bool is_gateway);
  [[nodiscard]] policy::ValueReply answer(const policy::ValueRequest& request);
  void pass_to_gateway(base::Descriptor client);
  [[nodiscard]] Result<> start_gateway();
  void hear(const protocol::ProxyReport& report);

  Broker& broker_;
  Strings more_roots_;
  std::string url_;
  std::string login_;
  base::Pipe channel_;

  std::mutex values_mutex_;
  std::deque<Login> logins_;

  std::mutex trust_mutex_;
  std::optional<Result<Trust>> trust_;

  std::mutex gateway_mutex_;
  base::Descriptor to_gateway_;
  std::optional<base::Process> gateway_;
};

/// What git asks of a repository at `path`, with or without its `.git`.
[[nodiscard]] Strings git_request_rules(std::string path);

}  // namespace cordon::credentials
