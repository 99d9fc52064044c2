#pragma once

#include <string>
#include <vector>

#include "cordon/confined_policy.hpp"

// Where git and the hide guard meet.

namespace cordon::policy::git {

/// Those of the link-free `paths` that commands can still read from a repository, since git tracks them or a
/// file below them. Looks only in the workspace and its work tree, and at the first 100 paths there.
[[nodiscard]] std::vector<std::string> readable_through_git(const ConfinedPolicy& confined,
                                                            const std::vector<std::string>& paths);

/// The warning for some of those.
[[nodiscard]] std::string describe_tracked(const std::vector<std::string>& paths);

struct Keys {
  /// Empty unless git is set to sign, or `is_asked_to_sign`.
  std::vector<std::string> for_signing;
  /// For the remotes that the config names.
  std::vector<std::string> for_remotes;
};

/// The files and directories of secrets that git's config makes it read in `directory`.
[[nodiscard]] Keys keys_in_use(const std::string& directory, bool is_asked_to_sign);

}  // namespace cordon::policy::git
