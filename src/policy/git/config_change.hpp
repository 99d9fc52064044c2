#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "policy/git/config_syntax.hpp"

namespace cordon::policy::git {

struct ConfigSurroundings {
  /// The remotes that other config files of the repository define.
  std::set<std::string> other_remotes;
  /// Those that this same command added, and so may still change.
  std::set<std::string> own_remotes;
  /// Remotes and the branches that name them are judged together, so only the main config may hold them.
  bool is_for_one_worktree = false;
  /// Whether a command could choose what a push to this local path runs.
  std::function<bool(const std::string& path)> is_exposed;
  /// The values that `core.hooksPath` may have.
  std::set<std::string> hooks_paths;
};

struct Objection {
  /// Empty if the fault is not one key's.
  std::string key;
  /// Completes "KEY ...", or "the new text ...".
  std::string_view reason;
};

/// The names of the remotes that `entries` say where to find.
[[nodiscard]] std::set<std::string> remotes_in(const ConfigEntries& entries);

/// Allows a change only if each setting that it adds, removes or moves is a listed one with a checked value.
[[nodiscard]] std::optional<Objection> judge_config_change(std::string_view before, std::string_view after,
                                                           const ConfigSurroundings& surroundings);

}  // namespace cordon::policy::git
