#pragma once

#include <string>
#include <vector>

#include "base/path.hpp"

namespace cordon::policy::git {

/// What Mercurial and jj would obey in a repository of theirs.
struct OtherSystems {
  /// Configs, the files that lead to them, and the scripts that they name. Some may be absent.
  std::vector<base::ResolvedPath> obeyed;
  /// The git directories that jj has git fetch into and push from.
  std::vector<base::ResolvedPath> git_stores;
};

/// For the repositories whose work tree starts at the link-free `directory`.
[[nodiscard]] OtherSystems other_systems_at(const std::string& directory);

}  // namespace cordon::policy::git
