#pragma once

#include <optional>
#include <string>

namespace cordon::launcher {

/// Searches PATH for a bare name, and never the current directory, as Windows itself would. Tries the
/// suffixes of programs and of batch files.
[[nodiscard]] std::optional<std::string> find_program(const std::string& name);

}  // namespace cordon::launcher
