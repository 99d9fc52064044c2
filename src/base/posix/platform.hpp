#pragma once

#include <spawn.h>

#include <expected>
#include <string>
#include <vector>

// What differs between the POSIX systems.

namespace cordon::base {

[[nodiscard]] char** raw_environment();

/// Leaves a spawned child only its descriptors below `count`.
/// Returns an errno value or 0.
[[nodiscard]] int close_other_descriptors(posix_spawnattr_t& attributes, posix_spawn_file_actions_t& actions,
                                          int count);

/// Rewrites a link-free path as the system itself spells it, where one file has several spellings.
void respell(std::string& path);

/// For `SpawnRequest::is_foreground`. The error is an errno value.
[[nodiscard]] std::expected<pid_t, int> spawn_in_foreground(char* const* argv, char* const* variables,
                                                            const std::vector<int>& descriptors);

}  // namespace cordon::base
