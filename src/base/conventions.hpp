#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace cordon::base {

struct Conventions {
  /// Between the entries of PATH.
  char list_separator;
  /// Ends the file name of a compiled program.
  std::string_view program_suffix;
  /// Whether the host's temp directory can be opened to confined commands.
  bool shares_temp;
  /// Whether names that `is_within` tells apart may be one name to the filesystem.
  bool folds_names = false;
  /// Whether the names of environment variables ignore case.
  bool folds_variables = false;
};

extern const Conventions conventions;

/// Compares names as the system does. A pattern is a name, or the start of one and `*`.
template <class Patterns>
[[nodiscard]] bool is_variable_among(std::string_view name, const Patterns& patterns) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    const bool is_prefix = pattern.ends_with('*');
    if (is_prefix) pattern.remove_suffix(1);
    const std::string_view compared = is_prefix ? name.substr(0, pattern.size()) : name;
    return conventions.folds_variables ? ascii_lower(compared) == ascii_lower(pattern) : compared == pattern;
  });
}

/// Where the system keeps programs that only an administrator can change.
[[nodiscard]] std::vector<std::string> system_program_directories();
/// A working directory that always exists and is nobody's project.
[[nodiscard]] std::string neutral_directory();
/// What `main` was given after the program's name.
[[nodiscard]] std::vector<std::string> program_arguments(int argc, char** argv);

/// The temp directories that the host's programs share whatever TMPDIR says, as resolved paths.
[[nodiscard]] std::vector<std::string> host_temp_directories();

/// Both are absolute and link-free. The first is the user's choice, if there is a usable one.
[[nodiscard]] std::string temp_area();
[[nodiscard]] std::string system_temp_area();

}  // namespace cordon::base
