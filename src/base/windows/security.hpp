#pragma once

#include <string>
#include <vector>

#include "base/windows/api.hpp"

namespace cordon::win {

inline constexpr const char* everyone_sid = "S-1-1-0";

[[nodiscard]] Result<Local<void>> parse_sid(const std::string& text);
[[nodiscard]] Result<std::string> sid_text(PSID sid);
/// A security descriptor, from SDDL.
[[nodiscard]] Result<Local<void>> parse_security(const std::string& text);

[[nodiscard]] Result<base::Descriptor> token_of(HANDLE process, DWORD access);
/// The bytes of the structure that `what` names.
[[nodiscard]] Result<std::vector<char>> token_information(const base::Descriptor& token,
                                                          TOKEN_INFORMATION_CLASS what);
[[nodiscard]] Result<std::string> user_sid();

/// Makes a directory that inherits nothing, for this user and the system. A failure also sets the last error.
[[nodiscard]] Result<> make_private_directory(const std::string& path);

}  // namespace cordon::win
