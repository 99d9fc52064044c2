#pragma once

#include <cstddef>
#include <string>
#include <vector>

// What a call and its proxy say on a socket that the command never has, in frames of `base/codec.hpp`. The
// proxy sends an empty one and gets the handover. After that it asks for the value of each request, so the
// credentials end when the call closes its end.

namespace cordon::policy {

inline constexpr std::size_t max_handover_bytes = 4 << 20;

struct CredentialHandover {
  struct Entry {
    std::string name;
    std::string stand_in;
    /// As in `Credential`.
    std::vector<std::string> hosts;
    std::vector<std::string> headers;
    std::vector<std::string> allow;
    /// TLS is opened only for a client that has given `login`. No other has been told to trust the authority.
    bool needs_login = false;
    /// The value is USER:PASSWORD, and replaces the whole of a Basic login.
    bool is_whole_login = false;
    /// The call decides on a request that breaks the rules.
    bool asks = false;
  };

  std::vector<Entry> entries;
  /// The file or directory of the certificates by which servers are verified.
  std::string roots;
  /// A key and its certificate, in PEM.
  std::string authority;
  /// USER:PASSWORD for the proxy itself.
  std::string login;
  /// It listens outside the sandbox, so a client needs `login`, or else must come through a Unix socket.
  bool is_gateway = false;
  /// The command can reach every address anyway.
  bool reaches_everything = false;
};

struct ValueRequest {
  /// Its place among the entries.
  std::size_t entry = 0;
  /// HOST:PORT.
  std::string host;
  std::string method;
  std::string path;
  bool breaks_rules = false;
  /// Asks for nothing: a server has turned the last value down.
  bool was_rejected = false;
};

struct ValueReply {
  std::string value;
  /// Why there is none, in words that follow the credential's name.
  std::string refusal;
};

}  // namespace cordon::policy
