#pragma once

#include <string>
#include <vector>

#include "cordon/policy.hpp"

namespace cordon::policy {

// Each passes a plain path through, and fails with USAGE for an unknown @name.

/// Knows `@credentials`, less the logins that `revealed` names, and `@home`, which takes those in.
/// `replace_patterns` comes first.
[[nodiscard]] Result<std::vector<std::string>> expand_hidden(const std::string& entry,
                                                             const std::vector<std::string>& revealed);
/// Knows the same lists, and passes them through too.
[[nodiscard]] Result<std::vector<std::string>> check_hidden(const std::string& entry);
/// Knows `@AGENT` for each agent whose login is among the credentials, and passes that through too.
[[nodiscard]] Result<std::vector<std::string>> check_login(const std::string& entry);
/// Knows `@gpu`, which gives the nodes that exist.
[[nodiscard]] Result<std::vector<std::string>> expand_devices(const std::string& entry);

/// What the user has asked to protect or hide, matched and resolved.
[[nodiscard]] std::vector<std::string> guarded_paths(const Policy& policy);

/// What the sockets guard lets through, for a resolved policy: the allowed ones, those in the workspace and
/// the private temp directory, and the host's name lookup services.
[[nodiscard]] std::vector<std::string> open_sockets(const Policy& policy);

}  // namespace cordon::policy
