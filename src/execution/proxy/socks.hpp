#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "policy/host_pattern.hpp"

/// The messages of SOCKS5 (RFC 1928) and of its password exchange (RFC 1929).
namespace cordon::proxy::socks {

inline constexpr char version = 5;
inline constexpr char no_authentication = 0;
inline constexpr char password_authentication = 2;
inline constexpr char no_acceptable_method = '\xff';
inline constexpr char succeeded = 0;

/// A request's or a reply's first bytes, which tell its size.
inline constexpr std::size_t prefix_size = 5;
[[nodiscard]] Result<std::size_t> message_size(std::string_view prefix);

[[nodiscard]] Result<policy::Endpoint> parse_request(std::string_view message);
[[nodiscard]] std::string request(const policy::Endpoint& endpoint);
[[nodiscard]] Result<std::string> login(std::string_view user, std::string_view password);
[[nodiscard]] std::string success_reply();
[[nodiscard]] std::string error_reply(const Error& error);

}  // namespace cordon::proxy::socks
