#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policy/mount_table.hpp"

namespace cordon::policy {

/// Absent if none of its names can tell.
[[nodiscard]] std::optional<bool> ignores_case_in(const std::string& directory);

/// The outermost directories above `paths` in which the filesystem ignores case. On the filesystems that
/// seldom do, it looks only in the workspace.
[[nodiscard]] std::vector<std::string> find_caseless(const std::vector<std::string>& paths,
                                                     const std::string& workspace, const MountTable& mounts);

}  // namespace cordon::policy
