#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/host_pattern.hpp"

namespace cordon::policy {

/// A credential's hosts, each with a port.
[[nodiscard]] Result<std::vector<HostPattern>> parse_credential_hosts(const std::vector<std::string>& hosts);

/// Which HTTP requests may have a credential.
class RequestRules {
 public:
  /// Each is "METHOD[,METHOD]... [PATH]". `*` is any method, or any one segment. Fails with USAGE.
  [[nodiscard]] static Result<RequestRules> parse(const std::vector<std::string>& texts);

  [[nodiscard]] bool allow_everything() const { return rules_.empty(); }
  /// A rule covers its path and all below. `path` is as it was sent, without the query. Only a rule without a
  /// path covers one that a server might take to lead upwards.
  [[nodiscard]] bool allow(std::string_view method, std::string_view path) const;

 private:
  struct Rule {
    std::vector<std::string> methods;
    std::vector<std::string> segments;
  };

  std::vector<Rule> rules_;
};

}  // namespace cordon::policy
