#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::policy::git {

struct ConfigEntry {
  /// As `git config --list` prints it: section and name in lower case, the subsection as it is.
  std::string key;
  /// Absent for a name that stands alone, which means true.
  std::optional<std::string> value;
  /// What git before 2.45 reads, if that differs: it turns a tab between words into a space.
  std::optional<std::string> older_value;

  [[nodiscard]] std::string_view section() const;
  [[nodiscard]] std::optional<std::string_view> subsection() const;
  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] bool is_true() const;

  bool operator==(const ConfigEntry&) const = default;
};
using ConfigEntries = std::vector<ConfigEntry>;

struct ParsedConfig {
  /// Up to the first mistake.
  ConfigEntries entries;
  bool is_valid = true;
};

/// Reads the text of one file as git does. libgit2 is not used: it has a dialect of its own, where a guard
/// needs git's, and it would add its size to every launch and its libraries to every cross build.
[[nodiscard]] ParsedConfig parse_config(std::string_view text);

/// The entry that counts for a key with one value, or null.
[[nodiscard]] const ConfigEntry* last_entry(const ConfigEntries& entries, std::string_view key);

}  // namespace cordon::policy::git
