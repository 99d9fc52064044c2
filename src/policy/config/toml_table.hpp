#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "cordon/error.hpp"

namespace cordon::config {

/// One table of a parsed config file. An absent key reads as nothing. A wrong value reads as nothing too, and
/// is remembered with its line for `finish`, as is every key that nobody asked for.
class TomlTable {
 public:
  [[nodiscard]] static Result<TomlTable> parse(std::string_view text, const std::string& file);
  /// The first fault in the whole file, as CONFIG_INVALID.
  [[nodiscard]] Result<> finish() const;

  [[nodiscard]] std::optional<bool> boolean(std::string_view key) const;
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view key, std::int64_t least,
                                                    std::int64_t most) const;
  /// A number of seconds, fractions allowed, up to a day.
  [[nodiscard]] std::optional<std::chrono::milliseconds> seconds(std::string_view key) const;
  /// The same, and more than 0. `value` stays if the key is absent.
  void read_timeout(std::string_view key, std::chrono::milliseconds& value) const;
  /// Strings are never empty and hold no NUL.
  [[nodiscard]] std::optional<std::string> string(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> strings(std::string_view key) const;
  /// One value or, with `is_list`, several; each a string or a whole number.
  [[nodiscard]] std::optional<std::vector<std::string>> numerals(std::string_view key, bool is_list) const;
  /// Absolute, after a leading `~` is expanded.
  [[nodiscard]] std::optional<std::string> path(std::string_view key) const;
  /// An absent table reads as an empty one.
  [[nodiscard]] TomlTable table(std::string_view key) const;
  [[nodiscard]] std::vector<TomlTable> tables(std::string_view key) const;

  /// One of `names`, which are in the order of the enum. The first is the default.
  template <class Enum>
  [[nodiscard]] Enum choice(std::string_view key, const std::vector<std::string>& names) const {
    const auto found = std::ranges::find(names, string(key).value_or(names[0]));
    if (found == names.end()) reject(key, "expected one of: " + base::join(names, ", "));
    return static_cast<Enum>(found == names.end() ? 0 : found - names.begin());
  }

  /// A string that `parse_word` turns into a value.
  template <class Value>
  [[nodiscard]] std::optional<Value> word(std::string_view key,
                                          Result<Value> (*parse_word)(std::string_view)) const {
    const std::optional<std::string> text = string(key);
    return text ? accept(key, parse_word(*text)) : std::nullopt;
  }

  /// Turns an error into a fault of `key`.
  template <class Value>
  [[nodiscard]] std::optional<Value> accept(std::string_view key, Result<Value> value) const {
    if (value) return *std::move(value);
    reject(key, value.error().message);
    return std::nullopt;
  }

  [[nodiscard]] std::vector<std::string> keys() const;
  [[nodiscard]] bool has(std::string_view key) const;
  [[nodiscard]] bool has_list(std::string_view key) const;
  [[nodiscard]] bool has_table(std::string_view key) const;
  void reject(std::string_view key, std::string_view why) const;

 private:
  struct Node;
  explicit TomlTable(std::shared_ptr<const Node> node) : node_(std::move(node)) {}
  std::shared_ptr<const Node> node_;
};

/// The values of a file by their keys, each as text that differs if the value does. Only an empty table is
/// one.
using Members = std::map<std::vector<std::string>, std::string>;
/// Absent if the text is no TOML, has a date, or may be nested very deeply.
[[nodiscard]] std::optional<Members> members_of_toml(std::string_view text);

/// Expands `~` and refuses a relative path, whose meaning would depend on where cordon is run.
[[nodiscard]] Result<std::string> absolute_path(std::string_view text);

}  // namespace cordon::config
