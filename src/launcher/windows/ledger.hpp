#pragma once

#include <string>
#include <vector>

#include "cordon/error.hpp"

// The workspaces that have been given a lasting entry: one file for each in the directory `ledger`.

namespace cordon::launcher {

/// `paths` is the workspace, and then what else gets its entry.
[[nodiscard]] Result<> record_workspace(const std::string& ledger, const std::vector<std::string>& paths);
/// Adds the entry if it is missing, or if an earlier change was cut short on its way down the tree.
[[nodiscard]] Result<> allow_lastingly(const std::string& ledger, const std::string& path,
                                       const std::string& sid);
/// Sorted.
[[nodiscard]] std::vector<std::string> recorded_workspaces(const std::string& ledger);

enum class Release { removed, no_entry, path_gone };

/// Takes every entry of cordon's off a resolved path and those recorded with it, and drops the record.
[[nodiscard]] Result<Release> release_path(const std::string& ledger, const std::string& path);

}  // namespace cordon::launcher
