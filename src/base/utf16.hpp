#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon::base {

/// UTF-8 from UTF-16 that has no byte-order mark and is big-endian if `big`. Absent if it is ill-formed.
[[nodiscard]] std::optional<std::string> from_utf16(std::string_view bytes, bool big);

}  // namespace cordon::base
