#pragma once

#include "cordon/config.hpp"
#include "policy/config/settings.hpp"
#include "policy/config/toml_table.hpp"

// The readers of the config's parts.

namespace cordon::config {

/// Absent unless the table has a value of the setting's own.
[[nodiscard]] std::optional<Texts> texts_for(const TomlTable& table, const Setting& setting);
[[nodiscard]] std::vector<Preset> shipped_presets();
/// The policy's keys at the top level, and each `[presets.NAME]`.
void read_policy(const TomlTable& root, Config& config);
/// `[sessions]` and `[escalation]`.
void read_sessions(const TomlTable& root, Config& config);
/// `[tools]`, `[shell]`, `[secrets]` and `[[hooks]]`.
[[nodiscard]] ToolSettings read_tool_settings(const TomlTable& root, std::chrono::milliseconds grace);
/// Each `[agents.NAME]`.
[[nodiscard]] std::vector<AgentProfile> read_agents(const TomlTable& root);
/// TOML has no room for the list `credentials` beside tables of that name, so this gives it the key
/// `credential`.
[[nodiscard]] std::string with_credential_list_apart(std::string_view text);
/// Each `[credentials.NAME]`, laid over the shipped one of that name.
void read_credentials(const TomlTable& root, Config& config);

}  // namespace cordon::config
