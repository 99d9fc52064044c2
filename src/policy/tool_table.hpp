#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/settings_files.hpp"

// What cordon knows of other programs. `make test-tools` tries it against those in docs/tested.md.

namespace cordon::policy {

/// One directory that a tool writes outside the project. The lists are separated by spaces.
///
/// A setting is as in `protocol::Plan::environment.changes`, with `{host}` for the host's directory and
/// `{own}` for the workspace's own.
struct ToolRow {
  enum class Fallback {
    /// Without an overlay the tool gets a directory of its own, which starts empty.
    moves,
    /// The same, for one that holds no downloads, so that an empty one only costs time.
    refills,
    /// Projects record the path, or settings lie in it, so it moves only if the host has none.
    stays,
  };

  std::string_view programs;
  /// The first `$VARIABLE[/...]` that is set, or else the first `~/...` that exists.
  std::string_view places;
  /// The settings that move it to `folder` in the workspace's cache.
  std::string_view moving;
  std::string_view folder;
  Fallback fallback = Fallback::moves;
  /// The parts to grant together when one is refused. Empty: the whole.
  std::string_view parts;
  /// The settings for when it is not moved.
  std::string_view staying;
  /// The row's settings disturb other tools, so they need this file in the workspace, or a command that names
  /// the program. With `!`, they need the file to be absent.
  std::string_view needs;
  /// The host's holds the user's own data, so `@home` hides it.
  bool is_private = false;
  /// The settings for when the tool cannot link a project's files to this directory.
  std::string_view unlinked;
  /// The part whose entries are installed programs or repositories, or `.` for the whole.
  std::string_view installations;
};

[[nodiscard]] std::span<const ToolRow> tool_rows();

/// For `protocol::Plan::watch.linked_to_stores`.
[[nodiscard]] std::vector<std::string> places_linked_to_stores();

/// What tools read in the home directory, besides their caches and what is on PATH. `@home` leaves it
/// readable.
struct HomeRow {
  /// Each is `~[/...]`, `$VARIABLE[/...]`, or `..` for the directories between the home and the workspace.
  std::string_view places;
  /// In each of those. Empty: the whole.
  std::string_view names;
  /// Commands get a copy without its secrets.
  Syntax syntax = Syntax::none;
};

[[nodiscard]] std::span<const HomeRow> home_rows();

/// What a person should know before they allow writing the link-free `path`, as the end of a sentence. Mostly
/// empty.
[[nodiscard]] std::string_view what_writing_opens(std::string_view path);

/// For `protocol::Plan::watch.noise`. The paths are link-free.
[[nodiscard]] std::vector<std::string> noise_rules(const std::string& home,
                                                   const std::vector<std::string>& benign);

[[nodiscard]] bool names_loopback(std::string_view pattern);
/// A shell word for the ssh command that git would run, given the user's GIT_SSH_COMMAND.
[[nodiscard]] std::string users_ssh_command(std::string_view in_variable);
/// For `protocol::Plan::environment.with_proxy`. `program` is cordon, and `environment` the command's.
[[nodiscard]] std::vector<std::string> proxy_settings(const std::vector<std::string>& allowed_hosts,
                                                      const std::string& program,
                                                      const std::vector<std::string>& environment);

}  // namespace cordon::policy
