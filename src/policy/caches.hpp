#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/path.hpp"

// Tools that cannot write the host's caches get caches of their own, one set for each workspace, so that no
// command can poison what another project or the user builds from.

namespace cordon::policy {

struct CacheVariable {
  const char* name;
  const char* folder;
};

[[nodiscard]] std::span<const CacheVariable> cache_variables();

/// Empty when there is no home directory.
[[nodiscard]] std::string usual_cache_home();

struct WorkspaceCache {
  std::string workspace;
  /// Holds the name of the workspace, out of the commands' reach, and `data`.
  std::string entry;

  [[nodiscard]] std::string data() const { return base::child_of(entry, "data"); }
};

/// Makes the cache if it is absent, and returns its data directory. Empty if that cannot be done.
[[nodiscard]] std::string prepare_cache(const std::string& cache_home, const std::string& workspace);
[[nodiscard]] std::vector<WorkspaceCache> list_caches(const std::string& cache_home);

}  // namespace cordon::policy
