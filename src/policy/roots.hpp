#pragma once

#include <string>
#include <vector>

#include "base/path.hpp"
#include "cordon/confined_policy.hpp"
#include "policy/git/layout.hpp"

namespace cordon::policy {

struct Roots {
  std::vector<PathRule> writable;
  std::string cache_directory;
  git::Layout git;
};

/// Takes a policy whose workspace and grants are resolved.
[[nodiscard]] Result<Roots> derive_roots(const Policy& policy);

/// The rule with the longest path that holds `path`, or null.
[[nodiscard]] const PathRule* innermost(const std::vector<PathRule>& candidates, std::string_view path);

/// A link on the way that lies in one of `roots`, or null. A link that a command can replace must not decide
/// what a later command may do, or what cordon trusts.
[[nodiscard]] const std::string* replaceable_link(const base::ResolvedPath& resolved,
                                                  const std::vector<PathRule>& roots);

[[nodiscard]] std::vector<std::string> paths_of(const std::vector<PathRule>& list);

/// Whether the policy hides `directory`, but for the exceptions that may lie in it.
[[nodiscard]] Result<bool> hides(const Policy& policy, const std::string& directory);

}  // namespace cordon::policy
