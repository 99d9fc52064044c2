#pragma once

#include <algorithm>
#include <ranges>
#include <span>
#include <variant>

#include "cordon/config.hpp"

// The one table of policy settings. The config's keys, the flags and their help, the C API's settings, the
// log's `effective`, the ways to ask for a grant and the check that a call only narrows its session all come
// from it.

namespace cordon::config {

using Texts = std::vector<std::string>;

/// Each has the defaults of those before it. A `server` is `cordon mcp` or `cordon acp`, and `agent` is
/// `cordon agent`.
enum class FrontEnd { library, command_line, server, agent };

struct Setting {
  enum class Kind { toggle, word, list };
  /// The heading that the help puts it under.
  enum class Purpose { writing, guards, approval, enforcement, limits };
  /// What a list holds, if it holds paths.
  enum class Paths {
    none,
    plain,
    /// A relative one starts at the workspace, unless it comes from a flag.
    in_workspace,
    /// They widen, so they are resolved once, and never through a link that a command could have planted.
    granted,
  };
  /// For a list that an approval can add to. The log has such a grant under `logged_as`.
  struct Grant {
    Texts Widening::* granted = nullptr;
    /// Null, with no flag or field: it is asked for only while a command waits.
    Texts EscalationFields::* asked = nullptr;
    /// Also names the C API's setting.
    std::string_view flag;
    std::string_view help;
    std::string_view tool_field;
    /// Stands before the entries in "You may also ...".
    std::string_view verb;
  };
  using Value = std::variant<bool, std::string_view, Texts, std::uint64_t>;

  /// In the config and its presets. Of two settings with one key, a list gets the TOML list.
  std::string_view key;
  /// Also names the C API's setting. A toggle is turned off by `--no-` and its name.
  std::string_view flag;
  std::string_view value_name;
  Purpose purpose = Purpose::writing;
  std::string_view help;
  std::string_view logged_as;
  Paths paths = Paths::none;
  /// Null: an entry that starts with `@` is a path too.
  Result<Texts> (*expand_name)(const std::string&) = nullptr;
  /// Also `@dotenv`. A relative pattern starts at the workspace, unless it comes from a flag.
  bool takes_patterns = false;
  /// A path may start with `$NAME`, and is left out while that is unset.
  bool takes_variables = false;
  /// The config may give its values without quotes.
  bool takes_numbers = false;
  /// Asking for it under danger-full-access, which would ignore it, is an error.
  bool is_guard = false;
  /// Null: it always has an effect.
  bool (*has_effect)(const Policy&) = nullptr;
  /// A toggle that the config leaves out is on in this front end.
  std::optional<FrontEnd> on_in;
  /// An entry that a list gains wherever a model chooses the commands.
  std::string_view for_models;
  Grant grant;

  // The table derives the rest from the two members and the widening rule, unless a row has its own.
  Result<> (*store)(PolicyOverlay&, const Texts&) = nullptr;
  void (*merge)(Policy&, const PolicyOverlay&) = nullptr;
  Kind kind = Kind::list;
  Texts& (*list_in)(PolicyOverlay&) = nullptr;
  std::optional<bool> PolicyOverlay::* toggle = nullptr;
  Value (*value_in)(const Policy&) = nullptr;
  bool (*widens)(const Policy& before, const Policy& after) = nullptr;
  /// Completes "this call asks for".
  std::string_view widening;

  /// In the C API. Empty if it has no flag.
  [[nodiscard]] std::string_view name() const { return flag.substr(flag.empty() ? 0 : 2); }
};

[[nodiscard]] std::span<const Setting> settings();

/// The first with this key, which must be one of the table's.
[[nodiscard]] inline const Setting& setting_with_key(std::string_view key) {
  return *std::ranges::find(settings(), key, &Setting::key);
}

[[nodiscard]] inline auto grant_settings() {
  return std::views::filter(settings(), [](const Setting& each) { return each.grant.granted != nullptr; });
}

/// Those that a call can ask for before it starts.
[[nodiscard]] inline auto escalation_settings() {
  return std::views::filter(settings(), [](const Setting& each) { return each.grant.asked != nullptr; });
}

/// What `cordon agent`, `cordon mcp`, `cordon acp` and a Toolbox add to a policy.
[[nodiscard]] PolicyOverlay settings_for_models();

/// Fills in what the config leaves to the front end.
void add_defaults(FrontEnd front_end, PolicyOverlay& defaults);

/// Names one way in which `after` allows more than `before`.
[[nodiscard]] std::optional<std::string_view> what_widens(const Policy& before, const Policy& after);

/// `true` or `false`.
[[nodiscard]] Result<bool> parse_toggle(std::string_view text);

}  // namespace cordon::config
