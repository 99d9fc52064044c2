#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// What `@credentials` stands for.

namespace cordon::policy {

inline constexpr std::string_view credentials_list = "@credentials";

/// Where one tool keeps its secrets. The lists are separated by spaces.
struct CredentialStore {
  /// The programs that read it unasked, and so may fail without naming it.
  std::string_view programs;
  /// Each is `~[/...]` or `$VARIABLE[/...]`, with `%20` for a space. All of them count.
  std::string_view directories;
  /// In each of those directories. Empty: the whole.
  std::string_view names;
  /// The profile of the agent whose login this is.
  std::string_view agent;
  /// Other places, each `$VARIABLE[/...]`. They count only while they exist, since they may lie in a writable
  /// root.
  std::string_view moved_to;
  /// For a tool with rules of its own about those.
  std::vector<std::string> (*find_moved)() = nullptr;

  /// On this machine. They need not exist.
  [[nodiscard]] std::vector<std::string> paths() const;
};

[[nodiscard]] std::span<const CredentialStore> credential_stores();

/// The paths of them all, but for the login of each agent that `revealed` names as `@NAME`.
[[nodiscard]] std::vector<std::string> credential_paths(const std::vector<std::string>& revealed);

/// `@NAME` for each agent whose login lies directly in one of these link-free directories.
[[nodiscard]] std::vector<std::string> logins_in(const std::vector<std::string>& directories);

}  // namespace cordon::policy
