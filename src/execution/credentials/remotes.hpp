#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/confined_policy.hpp"
#include "policy/git/config_syntax.hpp"

// A remote that a confined command adds must not gain the user's keys. So before a command first can add one,
// the repository's remotes are pinned in the state directory, and from then on only those count. Nor does
// any count of a repository whose config was written where commands could already write, such as /tmp.

namespace cordon::credentials {

struct Remote {
  bool is_ssh = false;
  /// These two may be empty.
  std::string user;
  std::string port;
  std::string host;
  /// For HTTPS. Without a last slash.
  std::string path;
  /// No confined command can have added it.
  bool is_users = false;
};

/// Absent for another transport, a URL with a password, and one that could pass for an option.
[[nodiscard]] std::optional<Remote> parse_remote(std::string_view url);

/// What git would read in a workspace.
struct GitSettings {
  [[nodiscard]] static GitSettings of(const std::string& workspace);

  /// The system's and the user's settings.
  [[nodiscard]] std::span<const policy::git::ConfigEntry> shared() const {
    return std::span(trusted).first(shared_count);
  }

  /// Those, and then the repository's unless a command may have written those.
  policy::git::ConfigEntries trusted;
  /// How many of them come before the repository's.
  std::size_t shared_count = 0;
  /// The files of the first two.
  std::vector<std::string> shared_files;
  policy::git::ConfigEntries all;
  /// The repository's, if there is one.
  std::string directory;
  /// Those over ssh or HTTPS, with the submodules that its config has.
  std::vector<Remote> remotes;
  /// Of any kind, that no confined command can have added.
  std::vector<std::string> users_urls;
};

/// Takes a repository's common directory. Does nothing if they are pinned already, or if this user has no
/// state to keep.
[[nodiscard]] Result<> pin_remotes(const std::string& repository);
/// For the workspace and each grant: pins them if commands can write the config of the repository there. And
/// from now on, no remote counts of a repository in any writable root whose config is written later.
[[nodiscard]] Result<> pin_exposed_remotes(const ConfinedPolicy& confined);

}  // namespace cordon::credentials
