#pragma once

#include <optional>
#include <string>

namespace cordon::launcher {

/// The watch refuses a call on anything deeper, as one that it could not judge.
inline constexpr std::size_t max_path_bytes = std::size_t{64} << 10;

/// The path of the object behind a descriptor, for when /proc refuses it as longer than PATH_MAX. It needs
/// the right to read the directories above it or, for a file, the file. Failures leave errno set.
[[nodiscard]] std::optional<std::string> long_path_of(int descriptor);

}  // namespace cordon::launcher
