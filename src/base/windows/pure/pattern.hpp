#pragma once

#include <string_view>

namespace cordon::win {

/// A shell pattern over bytes, as Windows users expect it: ASCII case is ignored and a backslash is plain.
[[nodiscard]] bool matches_pattern(std::string_view pattern, std::string_view text);

}  // namespace cordon::win
