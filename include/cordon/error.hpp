#pragma once

#include <expected>
#include <string>
#include <string_view>
#include <utility>

namespace cordon {

/// A failure that the caller handles. `code` is stable; `message` is one line for a person.
struct Error {
  std::string code;
  std::string message;
};

template <class T = void>
using Result = std::expected<T, Error>;

[[nodiscard]] inline std::unexpected<Error> fail(std::string_view code, std::string message) {
  return std::unexpected(Error{std::string(code), std::move(message)});
}

/// Codes shared by several layers. The set is open.
namespace codes {
inline constexpr std::string_view usage = "USAGE";
inline constexpr std::string_view config_invalid = "CONFIG_INVALID";
inline constexpr std::string_view sandbox_unavailable = "SANDBOX_UNAVAILABLE";
inline constexpr std::string_view enforcement_partial = "ENFORCEMENT_PARTIAL";
inline constexpr std::string_view spawn_failed = "SPAWN_FAILED";
inline constexpr std::string_view io_error = "IO_ERROR";
inline constexpr std::string_view out_of_memory = "OUT_OF_MEMORY";
/// The target could not be reached, so nothing was done there.
inline constexpr std::string_view environment_unavailable = "ENVIRONMENT_UNAVAILABLE";
/// The connection to the target ended during a call, which may have been made in part.
inline constexpr std::string_view environment_lost = "ENVIRONMENT_LOST";
}  // namespace codes

}  // namespace cordon
