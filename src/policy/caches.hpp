#pragma once

#include <string>
#include <vector>

#include "base/path.hpp"

// What tools write to their caches is kept for each workspace, so that no command can poison what another
// project or the user builds from.

namespace cordon::policy {

/// Set for commands, to their workspace's cache.
inline constexpr const char* cache_marker = "CORDON_CACHE";

/// Empty when there is no home directory.
[[nodiscard]] std::string usual_cache_home();

/// Holds the overlays' layers of all workspaces, so that one rule hides them. Each is named like its `entry`,
/// with or without a suffix.
[[nodiscard]] inline std::string layers_in(const std::string& cache_home) {
  return base::child_of(cache_home, "layers");
}

/// In the directory of layers, once none is left where version 0.1 had them.
inline constexpr const char* layout_mark = "layout-2";
/// In a layer that has come from there.
inline constexpr const char* carried_mark = "/carried";
/// In any layer; see `execution/caches/linux/power_cuts.hpp`.
inline constexpr const char* witness_file = "/witness";

/// Those that still lie in an `entry`, as while that version's commands use them.
[[nodiscard]] std::vector<std::string> old_layers(const std::string& cache_home);
/// The layers that belong to an `entry`.
[[nodiscard]] std::vector<std::string> layers_of(const std::string& entry);

struct WorkspaceCache {
  std::string workspace;
  /// Holds `data` and, out of the commands' reach, the name of the workspace.
  std::string entry;

  [[nodiscard]] std::string data() const { return base::child_of(entry, "data"); }
};

/// Makes the cache if it is absent, and returns its data directory. Empty if that cannot be done.
[[nodiscard]] std::string prepare_cache(const std::string& cache_home, const std::string& workspace);
[[nodiscard]] std::vector<WorkspaceCache> list_caches(const std::string& cache_home);

}  // namespace cordon::policy
