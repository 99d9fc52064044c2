#pragma once

#include <string>

// What POSIX leaves to each system.

namespace cordon::verify {

/// Gives a file the extended attribute user.tag, if its filesystem has such things.
void tag(const std::string& path);
/// A regular file's flags and the names of its extended attributes.
[[nodiscard]] std::string attributes_of(const std::string& path);

}  // namespace cordon::verify
