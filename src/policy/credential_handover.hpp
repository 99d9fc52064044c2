#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon::policy {

/// What a call gives its proxy, on a socket that the command never has. The credentials count until the call
/// closes its end.
struct CredentialHandover {
  struct Entry {
    std::string name;
    std::string stand_in;
    std::string value;
    /// As in `Credential`.
    std::vector<std::string> hosts;
    std::vector<std::string> headers;
    std::vector<std::string> allow;
  };

  /// Texts that this has written can be joined.
  [[nodiscard]] std::string encode() const;
  [[nodiscard]] static CredentialHandover decode(std::string_view bytes);

  std::vector<Entry> entries;
  /// The file or directory of the certificates by which servers are verified.
  std::string roots;
  /// A key and its certificate, in PEM.
  std::string authority;
};

}  // namespace cordon::policy
