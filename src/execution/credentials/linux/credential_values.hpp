#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/process.hpp"
#include "policy/reach.hpp"

namespace cordon::credentials {

/// From this process's variable, the credential's command or its file. No error holds any of the value.
[[nodiscard]] Result<std::string> fetch_value(const Credential& credential, const policy::Reach& reach,
                                              const std::stop_token& stop = {});
/// Without the blanks around it. Fails for what could not be a header's secret.
[[nodiscard]] Result<std::string> checked_value(std::string_view found);
/// From the last line KEY=VALUE, as in an env file and in .npmrc. Absent if it is unclear where it ends.
[[nodiscard]] std::optional<std::string_view> value_of_key(std::string_view text, std::string_view key);

/// A host that ignores SIGCHLD, or reaps every child itself, leaves no exit status to read.
enum class LostStatus { fails, passes };

/// What a program prints, if it succeeds within a minute. `request` may give its stdin and stderr.
[[nodiscard]] Result<std::string> output_of(base::SpawnRequest request, LostStatus lost,
                                            const std::stop_token& stop = {});
/// Searches PATH, less what commands can change.
[[nodiscard]] Result<std::string> find_unplanted(const std::string& name, const policy::Reach& reach);
/// Both of those. `request.environment` holds changes: NAME=VALUE, or NAME alone to remove it.
[[nodiscard]] Result<std::string> output_of_unplanted(base::SpawnRequest request, const policy::Reach& reach,
                                                      const std::stop_token& stop);

}  // namespace cordon::credentials
