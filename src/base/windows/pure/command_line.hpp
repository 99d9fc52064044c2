#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/error.hpp"

namespace cordon::win {

/// The line that the C runtime splits into exactly `argv`. Its first entry is a path, so it holds no quote.
[[nodiscard]] std::string join_command_line(std::span<const std::string> argv);
/// By the C runtime's rules.
[[nodiscard]] std::vector<std::string> split_command_line(std::string_view line);

/// Takes a tidy path. Windows hands such a file to cmd.exe, which reads a line by rules of its own.
[[nodiscard]] bool is_batch_file(std::string_view path);
/// The line that makes `interpreter` run the batch file `argv[0]`. Fails with USAGE for a word that cmd.exe
/// would change, or read as code.
[[nodiscard]] Result<std::string> batch_command_line(const std::string& interpreter,
                                                     std::span<const std::string> argv);

}  // namespace cordon::win
