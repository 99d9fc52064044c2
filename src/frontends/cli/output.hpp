#pragma once

#include <string_view>

#include "calls/report/json.hpp"
#include "cordon/error.hpp"

namespace cordon::cli {

/// To stdout, unbuffered. A failure is kept for `check_output`.
void print(std::string_view text);
/// On a line of its own.
void print_json(const report::Json& value);
/// As `print`, for a server, whose peer may close its end at any time.
void print_to_peer(std::string_view text);
/// Fails if anything that was printed has been lost.
[[nodiscard]] Result<> check_output();

/// One line to stderr, marked as cordon's own.
void tell(std::string_view line);

/// Asks at the terminal. Anything but a yes is a no.
[[nodiscard]] Result<bool> confirm(std::string_view question);

}  // namespace cordon::cli
