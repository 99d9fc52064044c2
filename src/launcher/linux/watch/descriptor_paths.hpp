#pragma once

#include <optional>
#include <string>

#include "launcher/linux/proc_files.hpp"

// The path of the object behind a descriptor. Failures leave errno set.

namespace cordon::launcher {

/// The watch refuses a call on anything deeper, as one that it could not judge.
inline constexpr std::size_t max_path_bytes = std::size_t{64} << 10;

/// The link in /proc for a thread's descriptor.
[[nodiscard]] std::string proc_link(pid_t thread, int descriptor);

/// As /proc gives it, which is up to PATH_MAX. AT_FDCWD is the thread's working directory.
[[nodiscard]] std::optional<std::string> short_path_of(int descriptor, pid_t thread = own_process);

/// For one of this process's own. Past PATH_MAX it needs the right to read the directories above the object
/// or, for a file, the file.
[[nodiscard]] std::optional<std::string> whole_path_of(int descriptor);

}  // namespace cordon::launcher
