#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/confined_policy.hpp"
#include "launcher/protocol/plan.hpp"
#include "policy/tool_table.hpp"

// Which of the host's caches one command sees through an overlay, and what its tools are told.

namespace cordon::policy {

/// A row of the table, or of the user's config, as it applies to one command.
struct ToolCache {
  enum class State {
    /// The policy lets the command write the host's own.
    writable,
    /// The host has none that the command can see.
    absent,
    /// The host has one, and an overlay can show it.
    coverable,
    /// The host has one, but no overlay can.
    read_only,
  };

  std::string programs;
  /// Where the host has it, or would have it. Link-free if it is there.
  std::string path;
  State state = State::absent;
  /// What to grant for the tool to write the host's.
  std::vector<std::string> grants;
  /// For downloads that the host has: where the tool is sent instead if there is no overlay.
  std::string cold_directory;
  /// That directory did not exist before the command.
  bool was_unused = false;
};

struct ToolCaches {
  /// Empty if the policy has no cache directory. `environment` is the command's.
  [[nodiscard]] static ToolCaches find(const ConfinedPolicy& confined, const std::vector<std::string>& argv,
                                       const std::vector<std::string>& environment);

  /// Leaves out the absent ones.
  std::vector<ToolCache> caches;
  protocol::Overlay overlay;
  /// The variables for a command that gets the overlay, and for one that does not.
  std::vector<std::string> with_overlay;
  std::vector<std::string> without_overlay;
};

/// The overlay that gives a command with a private temp area a /tmp to write. Its layer is relative if the
/// launcher is to make the temp directory.
[[nodiscard]] protocol::Overlay temp_overlay(const ConfinedPolicy& confined);

/// The lasting overlay through which commands see `path`, where their backend can give it.
[[nodiscard]] std::optional<protocol::Overlay> overlay_over(const ConfinedPolicy& confined,
                                                            const std::string& path);

/// Splits an entry of `Policy::cache_paths` into its variable, which may be empty, and its path.
[[nodiscard]] std::pair<std::string_view, std::string_view> split_cache_entry(std::string_view entry);

/// Whether one of the words in `programs` is a word of `text`.
[[nodiscard]] bool mentions(std::string_view text, std::string_view programs);

/// The home directory of a command with this environment, link-free. Empty if it has none.
[[nodiscard]] std::string home_of(const std::vector<std::string>& environment);

/// The value of `name` among NAME=VALUE entries. Empty if it has none.
[[nodiscard]] std::string_view value_in(const std::vector<std::string>& environment, std::string_view name);

}  // namespace cordon::policy
