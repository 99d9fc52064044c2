#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/error.hpp"

namespace cordon::capi {

/// A list of "name=value" strings. Ask for each name that is known, then call `finish` before using any.
class Settings {
 public:
  explicit Settings(const char* const* list);

  [[nodiscard]] std::vector<std::string> all(std::string_view name);
  [[nodiscard]] std::optional<std::string> one(std::string_view name);
  [[nodiscard]] std::optional<bool> boolean(std::string_view name);
  /// From 0 to the largest int.
  [[nodiscard]] std::optional<int> number(std::string_view name);

  template <class T>
  [[nodiscard]] std::optional<T> parsed(std::string_view name, Result<T> (*parse)(std::string_view)) {
    const std::optional<std::string> text = one(name);
    if (!text) return std::nullopt;
    Result<T> value = parse(*text);
    if (value) return *std::move(value);
    reject(name, value.error().message);
    return std::nullopt;
  }

  void reject(std::string_view name, std::string_view why);
  /// The name of the first setting that nothing has asked for yet.
  [[nodiscard]] std::optional<std::string> first_unread() const;
  /// Fails with USAGE for the first bad value, or else for a name that is not known.
  [[nodiscard]] Result<> finish() const;

 private:
  struct Entry {
    std::string name;
    std::string value;
    bool read = false;
  };

  std::vector<Entry> entries_;
  std::vector<std::string> known_;
  std::optional<std::string> fault_;
};

}  // namespace cordon::capi
