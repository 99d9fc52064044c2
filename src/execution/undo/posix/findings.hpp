#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace cordon::undo {

/// What planning a restore has met. The plan itself is always the one that overwrites what is in the way.
struct Findings {
  struct Conflict {
    /// Words to follow the path.
    std::string reason;
    std::uint64_t step = 0;
    bool can_force = true;
  };

  void add(const std::string& path, Conflict conflict) {
    const auto [place, is_new] = conflicts.try_emplace(path, conflict);
    if (!is_new && !conflict.can_force) place->second = std::move(conflict);
  }

  std::map<std::string, Conflict> conflicts;
  std::set<std::string> merged;
  /// Directories that a step made, and that somebody else has put something in.
  std::vector<std::string> kept_directories;
  /// Files that stay as a step left them, from where that was to where somebody has moved them.
  std::map<std::string, std::string> moved_away;
  /// Build output that stays, since it has been built again.
  std::set<std::string> rebuilt;
  /// For each path, words to follow it.
  std::map<std::string, std::string> not_restored;
};

}  // namespace cordon::undo
