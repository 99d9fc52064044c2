#pragma once

#include <string>

namespace cordon::config {

/// Converts UTF-16 that starts with a byte-order mark, as Windows tools save it. Other text passes unchanged.
[[nodiscard]] std::string to_utf8(std::string bytes);

}  // namespace cordon::config
