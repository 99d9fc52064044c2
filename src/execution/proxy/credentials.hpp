#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>

#include "execution/proxy/http_messages.hpp"
#include "launcher/protocol/messages.hpp"
#include "policy/credential_handover.hpp"
#include "policy/request_rules.hpp"

namespace cordon::proxy {

/// `confidential` is verified TLS, or this machine's loopback.
enum class Transport { confidential, readable };

/// Puts a call's credentials into its requests. Thread-safe.
class Credentials {
 public:
  using Report = std::function<void(const protocol::ProxyReport&)>;

  using Fetch = std::function<policy::ValueReply(const policy::ValueRequest&)>;

  [[nodiscard]] static Result<std::shared_ptr<const Credentials>> make(
      const std::vector<policy::CredentialHandover::Entry>& entries, Report report, Fetch fetch);

  [[nodiscard]] bool cover(const policy::Endpoint& endpoint, bool has_login) const;
  /// Replaces each stand-in that is a header's whole secret, and that is for this host. Fails, and leaves
  /// `request` alone, if the request may not have one of them. True if it replaced any.
  [[nodiscard]] Result<bool> put_into(HttpHead& request, const HttpTarget& target, Transport transport) const;
  /// For the status of the response to such a request. After a 401, the values are fetched anew.
  void take_status(const policy::Endpoint& endpoint, int status) const;
  /// Tells the user, unless this or too much else has been told.
  void note(const std::string& text) const;

 private:
  struct Secret {
    policy::CredentialHandover::Entry given;
    std::vector<policy::HostPattern> hosts;
    policy::RequestRules rules;
  };

  [[nodiscard]] policy::ValueReply value_for(std::size_t entry, const HttpHead& request,
                                             const HttpTarget& target, Transport transport) const;

  std::vector<Secret> secrets_;
  Report report_;
  Fetch fetch_;
  mutable std::mutex notes_mutex_;
  mutable std::set<std::string> notes_;
};

/// What may follow a request on its connection.
[[nodiscard]] AfterRequest what_follows(const HttpHead& request);

}  // namespace cordon::proxy
