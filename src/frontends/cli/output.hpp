#pragma once

#include <string_view>

namespace cordon::cli {

/// To stdout, unbuffered.
void print(std::string_view text);
/// One line to stderr, marked as cordon's own.
void tell(std::string_view line);

}  // namespace cordon::cli
