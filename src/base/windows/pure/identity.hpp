#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

// The SIDs that cordon makes up, as text. They name no account: an entry for one counts only in the second
// check of a restricted token that lists it.

namespace cordon::win {

/// The same for a resolved path in every release, so that its entry is added once.
[[nodiscard]] std::string workspace_sid(std::string_view workspace);
/// For one command's temp directory and grants. `nonce` is random, so an entry that a crash leaves is inert.
[[nodiscard]] std::string call_sid(std::string_view nonce);
/// Whether one of the two made it.
[[nodiscard]] bool is_own_sid(std::string_view sid);

[[nodiscard]] std::array<std::uint32_t, 8> sha256(std::string_view bytes);

}  // namespace cordon::win
