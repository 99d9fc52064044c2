#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/error.hpp"

namespace cordon::base {

// Paths are in the system's own form: on Windows `C:\dir\name`, in UTF-8 and compared without case.

/// False for a path that is to be joined to a directory.
[[nodiscard]] bool is_absolute(std::string_view text);
[[nodiscard]] bool has_separator(std::string_view text);
/// Absolute, with no `.`, `..` or spare separator.
[[nodiscard]] bool is_tidy(std::string_view text);

// These look at the text alone, and take tidy paths.

[[nodiscard]] bool is_root(std::string_view path);
/// True for `root` itself too.
[[nodiscard]] bool is_within(std::string_view path, std::string_view root);
[[nodiscard]] bool is_within_any(std::string_view path, const std::vector<std::string>& roots);
[[nodiscard]] std::string parent_of(std::string_view path);
[[nodiscard]] std::string_view name_of(std::string_view path);
[[nodiscard]] std::string child_of(std::string_view directory, std::string_view name);
/// The same text for all paths that `is_within` takes for one, with `/` between the components.
[[nodiscard]] std::string comparable(std::string_view path);
/// Drops repeats and paths that lie within another, and sorts the rest.
[[nodiscard]] std::vector<std::string> outermost(std::vector<std::string> paths);

/// For many lookups among many paths.
class PathSet {
 public:
  PathSet() = default;
  explicit PathSet(const std::vector<std::string>& paths);

  /// False if it was there already.
  bool insert(std::string_view path);
  [[nodiscard]] bool contains(std::string_view path) const;
  /// Whether `path` is within a member.
  [[nodiscard]] bool covers(std::string_view path) const;
  /// Whether a member is within `directory`.
  [[nodiscard]] bool has_any_within(std::string_view directory) const;

 private:
  std::set<std::string, std::less<>> keys_;
};

// These ask the filesystem.

enum class FileKind { absent, directory, regular, link, other };

/// None of these follows a final link.
[[nodiscard]] FileKind kind_of(const std::string& path);
[[nodiscard]] bool exists(const std::string& path);
[[nodiscard]] bool is_directory(const std::string& path);
[[nodiscard]] bool is_regular_file(const std::string& path);

[[nodiscard]] bool is_socket(const std::string& path);

struct ResolvedPath {
  /// Absolute and link-free. The part that does not exist is tidied lexically.
  std::string path;
  FileKind kind = FileKind::absent;
  /// Where each symbolic link on the way lives.
  std::vector<std::string> links;
};

/// Orders links and `..` as the system does. Fails with USAGE for an empty path, a NUL byte
/// or a loop of links.
[[nodiscard]] Result<ResolvedPath> resolve_path(std::string_view path);
/// The resolved path, or `path` as it is if that fails.
[[nodiscard]] std::string resolved_or_same(const std::string& path);

[[nodiscard]] Result<std::string> current_directory();

/// The path itself, or else the closest directory above it that exists.
[[nodiscard]] inline std::string nearest_existing(std::string path) {
  while (!exists(path) && !is_root(path)) path = parent_of(path);
  return path;
}

}  // namespace cordon::base
