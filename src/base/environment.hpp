#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/path.hpp"
#include "base/result.hpp"

namespace cordon::base {

/// Absent when unset or empty.
[[nodiscard]] std::optional<std::string> variable(const char* name);
/// NAME=VALUE entries.
[[nodiscard]] std::vector<std::string> environment();
/// Puts such an entry last, in place of those that have its name.
inline void set_variable(std::vector<std::string>& entries, const std::string& entry) {
  const std::string start = entry.substr(0, entry.find('=')) + '=';
  std::erase_if(entries, [&](const std::string& each) { return each.starts_with(start); });
  entries.push_back(entry);
}
[[nodiscard]] std::optional<std::string> home_directory();
/// Whatever HOME says. Not on Windows.
[[nodiscard]] std::optional<std::string> home_in_password_file();
/// $`name` if it is absolute, else `fallback` under the home directory.
[[nodiscard]] std::optional<std::string> xdg_directory(const char* name, std::string_view fallback);
/// Expands a leading `~` or `~/`.
[[nodiscard]] Result<std::string> expand_home(std::string_view path);
/// Expands `~`, and starts a relative path at the current directory. Keeps links, so that a policy can see
/// whether a command could redirect them.
[[nodiscard]] inline Result<std::string> anchor_path(std::string_view given) {
  std::string path = CORDON_TRY(expand_home(given));
  return is_absolute(path) ? path : child_of(CORDON_TRY(current_directory()), path);
}

/// The running program.
[[nodiscard]] Result<std::string> own_executable();

}  // namespace cordon::base
