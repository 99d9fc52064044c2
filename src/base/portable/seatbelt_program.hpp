#pragma once

#include <string_view>

namespace cordon::base {

/// The path of sandbox-exec, fixed when cordon is built. Empty on a system that has none.
[[nodiscard]] std::string_view seatbelt_program();

}  // namespace cordon::base
