#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cordon/policy.hpp"
#include "policy/git/layout.hpp"

// Phrases for `cordon why`, for notes and for questions.

namespace cordon::policy::git {

/// Why a path is protected.
[[nodiscard]] std::string_view describe(Role role);

/// Why the repository is open or closed. Empty if the question does not arise.
[[nodiscard]] std::string describe(const Opening& opening);

[[nodiscard]] std::string describe_lifting(const std::string& path, Role role);

/// What `path` is to git, if a grant of exactly that would lift a guard. It need not be in a writable root.
[[nodiscard]] std::optional<Role> role_if_granted(const std::string& path, const Policy& policy);

}  // namespace cordon::policy::git
