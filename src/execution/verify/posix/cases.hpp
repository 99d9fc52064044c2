#pragma once

#include <fcntl.h>

#include <ctime>

#include "execution/verify/cases.hpp"

// The directory of a case holds: file (with the attribute user.tag), link, fifo, empty/ and full/file. Its
// place inside holds a file too.

namespace cordon::verify {

inline constexpr timespec early[2] = {{5, 0}, {5, 0}};

/// The cases that every POSIX system has, then `more`.
[[nodiscard]] std::vector<Case> posix_cases_and(std::initializer_list<Case> more);

/// The path of `name` in the place inside.
[[nodiscard]] std::string in(const char* name);
[[nodiscard]] int reading(const char* path = "file", int flags = O_RDONLY);
/// Writes to a descriptor, unless it is negative.
[[nodiscard]] long put(long descriptor);

}  // namespace cordon::verify
