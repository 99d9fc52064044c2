#pragma once

#include <sys/types.h>

#include <span>

// What differs between the portable systems, besides `path_to`.

namespace cordon::journal {

/// For `open`: a directory that need not be readable, and a symbolic link itself.
extern const int search_flags;
extern const int link_flags;

/// As `readlink`, of a link that was opened so.
[[nodiscard]] ssize_t read_opened_link(int handle, std::span<char> target);

}  // namespace cordon::journal
