#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/policy.hpp"

namespace cordon {

namespace policy {
struct PrivateHome;
}
namespace policy::git {
struct Layout;
}
namespace protocol {
class PathRules;
}

/// An absolute, link-free path and the name of the rule that covers it and everything below.
struct PathRule {
  std::string path;
  std::string rule;
  bool operator==(const PathRule&) const = default;
};

/// Rule names, as reports and `cordon why` give them.
namespace rules {
inline constexpr std::string_view workspace = "workspace";
inline constexpr std::string_view temp = "temp";
inline constexpr std::string_view shared_memory = "shared-memory";
inline constexpr std::string_view grant = "grant";
inline constexpr std::string_view cache = "cache";
inline constexpr std::string_view git = "git";
inline constexpr std::string_view device = "device";
/// Outside every writable root.
inline constexpr std::string_view mode = "mode";
inline constexpr std::string_view trust = "trust";
inline constexpr std::string_view protect = "protect";
inline constexpr std::string_view hide = "hide";
inline constexpr std::string_view sockets = "sockets";
inline constexpr std::string_view network = "network";
inline constexpr std::string_view credential = "credential";
inline constexpr std::string_view command = "command";
}  // namespace rules

struct PathVerdict {
  bool allowed = false;
  /// The deciding rule. Its path is empty when no rule names the path.
  PathRule by;
};

/// An absolute, link-free path, and the pattern or `@dotenv` in `hide` or `protect` that matched it.
struct PatternMatch {
  std::string path;
  std::string pattern;
};

/// A policy in a confined mode, with its paths resolved by the filesystem. Providers take only this type, so
/// full access cannot reach one. It is a snapshot: make a new one for each call.
class ConfinedPolicy {
 public:
  /// Fails with USAGE for danger-full-access, an empty path, or a workspace that is not a directory.
  /// Makes the workspace's cache directory if the policy uses one.
  [[nodiscard]] static Result<ConfinedPolicy> from(Policy policy);

  [[nodiscard]] const Policy& policy() const { return policy_; }
  /// The one list of writable places that every backend and the file tools share. Entries may nest.
  [[nodiscard]] const std::vector<PathRule>& writable_roots() const { return writable_; }
  /// Paths that stay read-only although a writable root holds them.
  [[nodiscard]] const std::vector<PathRule>& read_only_paths() const { return read_only_; }

  [[nodiscard]] const std::vector<std::string>& hidden_paths() const { return hidden_; }
  [[nodiscard]] const std::vector<PatternMatch>& hide_matches() const { return hide_matches_; }
  [[nodiscard]] const std::vector<PatternMatch>& protect_matches() const { return protect_matches_; }
  /// The directories that hold a guarded path, and in which the filesystem ignores case.
  [[nodiscard]] const std::vector<std::string>& caseless_directories() const { return caseless_; }
  /// Where this workspace's tools keep their caches. Empty if they are left alone.
  [[nodiscard]] const std::string& cache_directory() const { return cache_directory_; }
  /// Opaque outside the library.
  [[nodiscard]] const policy::git::Layout& git_layout() const { return *git_layout_; }
  /// The same. Null unless `@home` hides the home directory, which `hidden_paths` does not list.
  [[nodiscard]] const policy::PrivateHome* private_home() const { return private_home_.get(); }

  /// Both take an absolute, link-free path.
  [[nodiscard]] PathVerdict may_write(std::string_view path) const;
  [[nodiscard]] PathVerdict may_read(std::string_view path) const;

 private:
  ConfinedPolicy() = default;

  Policy policy_;
  std::vector<PathRule> writable_;
  std::vector<PathRule> read_only_;
  std::vector<std::string> hidden_;
  std::vector<std::string> caseless_;
  std::vector<PatternMatch> hide_matches_;
  std::vector<PatternMatch> protect_matches_;
  std::string cache_directory_;
  std::shared_ptr<const policy::git::Layout> git_layout_;
  std::shared_ptr<const policy::PrivateHome> private_home_;
  std::shared_ptr<const protocol::PathRules> rules_;
};

/// The directory that a process started in `path` would really be in.
[[nodiscard]] Result<std::string> resolve_workspace(const std::string& path);

}  // namespace cordon
