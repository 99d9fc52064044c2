#pragma once

#include <string_view>

/// The codes of errors that end one connection. Each becomes an HTTP status or a SOCKS reply.
namespace cordon::proxy::failure {

inline constexpr std::string_view refused = "HOST_REFUSED";
inline constexpr std::string_view withheld = "CREDENTIAL_WITHHELD";
inline constexpr std::string_view no_login = "NO_LOGIN";
inline constexpr std::string_view malformed = "MALFORMED";
inline constexpr std::string_view too_large = "TOO_LARGE";
inline constexpr std::string_view unsupported = "UNSUPPORTED";
inline constexpr std::string_view unreachable = "UNREACHABLE";
/// Has no wording: the client is reset.
inline constexpr std::string_view reset = "RESET";
inline constexpr std::string_view timed_out = "TIMED_OUT";
inline constexpr std::string_view busy = "BUSY";

}  // namespace cordon::proxy::failure
