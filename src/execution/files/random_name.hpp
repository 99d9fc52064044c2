#pragma once

#include <string>

namespace cordon::files {

/// 128 bits that cannot be guessed, in hexadecimal.
[[nodiscard]] std::string random_name();

}  // namespace cordon::files
