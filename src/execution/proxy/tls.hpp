#pragma once

#include <memory>
#include <string>

#include "execution/proxy/socket.hpp"
#include "policy/host_pattern.hpp"

struct ssl_st;

namespace cordon::proxy {

/// Both in PEM.
struct Authority {
  std::string key;
  std::string certificate;
};

[[nodiscard]] Result<Authority> make_authority();

/// Empty if OpenSSL fails.
[[nodiscard]] std::string sha256(std::string_view bytes);

using TlsConnection = std::unique_ptr<ssl_st, void (*)(ssl_st*)>;

/// Starts TLS connections, which then need a handshake. Thread-safe.
class TlsContexts {
 public:
  /// `authority` is an `Authority`'s two parts. `roots` is a file of certificates, or an indexed directory.
  [[nodiscard]] static Result<std::shared_ptr<const TlsContexts>> make(const std::string& authority,
                                                                       const std::string& roots);

  /// With a certificate for `host` from the authority.
  [[nodiscard]] Result<TlsConnection> toward_client(const policy::Host& host) const;
  /// Accepts only a certificate for `host` that leads to one of the roots.
  [[nodiscard]] Result<TlsConnection> toward_server(const policy::Host& host) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace cordon::proxy
