#pragma once

#include <optional>
#include <string>
#include <string_view>

// The files in which people set up their tools, and often keep a token too.

namespace cordon::policy {

enum class Syntax {
  /// No settings file: it is shown as it is.
  none,
  shell,
  /// A setting on each line: INI, TOML, YAML, Java's properties, and the files of git, npm and fish.
  lines,
  xml,
};

/// For the codec.
constexpr auto last_of(Syntax /*kind*/) {
  return Syntax::xml;
}

struct SettingsFile {
  std::string path;
  Syntax syntax = Syntax::none;
};

/// Goes by the names of settings, the logins in URLs, and the look of well-known tokens. Absent if a secret
/// spans lines, so that its end is not certain.
[[nodiscard]] std::optional<std::string> without_tokens(std::string_view text, Syntax syntax);

/// The file's text. Absent if it is no regular file, cannot be read, or is too large for settings.
[[nodiscard]] std::optional<std::string> read_settings(const std::string& path);

/// The lines of an `.npmrc` that say where packages come from and how they are installed.
[[nodiscard]] std::string npm_registry_settings(std::string_view text);

/// A git config that means the same in any directory: its includes start at `directory`.
[[nodiscard]] std::string with_anchored_includes(std::string_view text, const std::string& directory);

}  // namespace cordon::policy
