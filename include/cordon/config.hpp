#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cordon/agents.hpp"
#include "cordon/policy.hpp"
#include "cordon/sandbox.hpp"
#include "cordon/session_settings.hpp"
#include "cordon/tool_settings.hpp"

namespace cordon {

inline constexpr std::size_t max_config_bytes = std::size_t{256} * 1024;

/// Ignores `overlay.approval`, which is no part of a Policy.
[[nodiscard]] Policy overlaid(Policy policy, const PolicyOverlay& overlay);

/// A named overlay whose `mode` and `approval` are always set.
struct Preset {
  std::string name;
  PolicyOverlay settings;
};

struct Config {
  /// Where the config is, or would be. Empty when there is no home directory to put it in.
  std::string path;
  std::string state_directory;
  /// Holds each workspace's tool caches. Empty when there is no home directory.
  std::string cache_home;
  /// The deployment default. `mode` and `approval` are always set.
  PolicyOverlay defaults;
  /// The shipped presets first.
  std::vector<Preset> presets;
  ProviderSettings provider;
  /// From TERM to KILL.
  std::chrono::milliseconds grace{3000};
  SessionStore session_store = SessionStore::jsonl;
  EscalationSettings escalation;
  ToolSettings tools;
  /// Without a `directory`, the store lies in the state directory.
  HistorySettings history;
  /// The config's own `[agents.NAME]`, without the shipped ones.
  std::vector<AgentProfile> agents;
  /// What a session's calls have left running is ended after this long without a call.
  std::chrono::milliseconds idle_timeout = std::chrono::hours(2);
  /// The config's own `[credentials.NAME]`.
  std::vector<Credential> credentials;
  /// A path of the policy that the file wrote with `~`. In a target it starts at that place's home.
  struct HomePath {
    /// The preset's name, or the reject rule's index. Empty at the top level.
    std::string owner;
    /// The setting's, or "reject".
    std::string key;
    std::string as_written;
  };
  std::vector<HomePath> written_with_home;

  /// Fails with USAGE and lists the known names.
  [[nodiscard]] Result<Preset> preset(std::string_view name) const;
  /// The default policy for `workspace`, with cordon's own files marked as trusted.
  [[nodiscard]] Policy policy(std::string workspace) const;
};

/// Reads `path`, else $CORDON_CONFIG, else the user's config file. Only the last may be absent.
[[nodiscard]] Result<Config> load_config(const std::optional<std::string>& path = std::nullopt);

}  // namespace cordon
