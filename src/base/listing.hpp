#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/path.hpp"

namespace cordon::base {

struct Listing {
  struct Entry {
    std::string name;
    FileKind kind = FileKind::absent;
  };

  std::vector<Entry> entries;
  /// Permissions hide the names, but this user could still reach what they name, or change the permissions.
  bool is_closed = false;
};

/// Stops once it has more than `limit` entries. What is absent, or no directory, has none.
[[nodiscard]] Result<Listing> read_listing(const std::string& directory, std::size_t limit);

/// A guess by its size, which costs no listing: it has more than about a thousand entries.
[[nodiscard]] bool is_large_directory(const std::string& directory);

/// As it is written. Empty if `link` is none.
[[nodiscard]] std::string link_target(const std::string& link);

/// A shell pattern for one name. A leading dot and a backslash are ordinary characters.
[[nodiscard]] bool matches_name(const std::string& pattern, const std::string& name);

}  // namespace cordon::base
