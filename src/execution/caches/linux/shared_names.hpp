#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace cordon::caches {

/// The names in one cache that both the layer and the host have. Only these can be in conflict, so with them
/// a launch need not list a directory that neither side has changed.
struct SharedNames {
  /// Empty, with no time, if there is no such file.
  [[nodiscard]] static SharedNames load(const std::string& file);
  /// `earlier` is what the file holds now.
  void save(const std::string& file, const SharedNames& earlier) const;

  /// Has an entry for each directory that was listed, even if it shares no name.
  std::map<std::string, std::set<std::string>> by_directory;
  /// When the layer last caught up, in nanoseconds.
  std::int64_t caught_up = 0;
};

}  // namespace cordon::caches
