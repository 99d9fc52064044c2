#pragma once

#include <span>
#include <string>
#include <string_view>

#include "launcher/protocol/plan.hpp"

// sandbox-exec starts cordon-launch again, under the command's own profile. That copy tries to write a
// canary, and becomes the command only if it could not.

namespace cordon::launcher {

inline constexpr std::string_view inside_seatbelt_flag = "--inside-seatbelt";

/// Makes a directory for the canary, outside the roots if there is such a place, and shows that the canary
/// can be written there unconfined.
[[nodiscard]] Result<std::string> make_canary_directory(const protocol::Plan& plan);
/// By the disk, not by the word of the process that tried.
[[nodiscard]] Result<> check_canary_was_refused(const std::string& directory);

/// For a forked child. Says on `channel` what went wrong, if anything does.
[[noreturn]] void enter_seatbelt(const protocol::Plan& plan, const std::string& canary_directory,
                                 int channel);
/// cordon-launch's arguments after `inside_seatbelt_flag`. Returns only on failure.
[[nodiscard]] Error continue_inside_seatbelt(std::span<const std::string> arguments);

}  // namespace cordon::launcher
