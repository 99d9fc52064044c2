#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/host_pattern.hpp"

namespace cordon::proxy {

/// How a client asked for its host.
enum class Protocol { http, connect, socks };

/// The user's own proxy.
struct Upstream {
  enum class Kind { http, socks };
  struct Credentials {
    std::string user;
    std::string password;
  };

  Kind kind = Kind::http;
  policy::Endpoint endpoint;
  std::optional<Credentials> credentials;
};

using Environment = std::function<std::optional<std::string>(const char* name)>;

/// The proxy that the environment names for this request, if any. One that cannot be used is an error and
/// never a reason to go direct. No error quotes the variable, which may hold a password.
[[nodiscard]] Result<std::optional<Upstream>> choose_upstream(const Environment& environment,
                                                              Protocol protocol,
                                                              const policy::Endpoint& endpoint);

/// The items of a list that commas or spaces separate.
[[nodiscard]] std::vector<std::string_view> split_list(std::string_view list);

}  // namespace cordon::proxy
