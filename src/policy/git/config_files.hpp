#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/path.hpp"
#include "policy/git/config_syntax.hpp"

namespace cordon::policy::git {

inline constexpr std::size_t max_config_size = 4 << 20;

/// Where `name` leads from a link-free `directory`, with one look at the disk if it is a plain name and no
/// link. For a loop of links, the path is empty.
[[nodiscard]] base::ResolvedPath locate(const std::string& directory, std::string_view name);

/// Reads config files as git does, but follows a conditional include whatever its condition: a command could
/// make that true, as by switching branches.
class ConfigFiles {
 public:
  ConfigFiles();

  /// The system's and the user's files, and the settings in the environment.
  [[nodiscard]] Result<ConfigEntries> read_shared();
  /// The file `name` in a link-free `directory`, with what it includes.
  [[nodiscard]] Result<ConfigEntries> read(const std::string& directory, std::string_view name);

  /// The paths that an entry may stand for, with `~`, `~user` and `%(prefix)` expanded.
  [[nodiscard]] std::vector<std::string> paths_in(const ConfigEntry& entry) const;

  /// Every file that was looked for, whether or not it exists.
  [[nodiscard]] const std::vector<base::ResolvedPath>& sources() const { return sources_; }
  /// Those that permissions hide.
  [[nodiscard]] const std::vector<std::string>& closed() const { return closed_; }

 private:
  [[nodiscard]] Result<> read_into(ConfigEntries& all, const std::string& directory, std::string_view name,
                                   int depth);
  [[nodiscard]] Result<> take(ConfigEntries& all, ConfigEntries entries, const std::string& directory,
                              int depth);

  /// Where the git on PATH is installed.
  std::string prefix_;
  std::vector<base::ResolvedPath> sources_;
  std::vector<std::string> closed_;
  std::size_t bytes_ = 0;
};

/// The entries of one file without its includes, which is how git reads a repository's format and
/// `.gitmodules`.
[[nodiscard]] ConfigEntries entries_of(const std::string& path);

/// The error for a layout that is past one of the limits.
[[nodiscard]] std::unexpected<Error> too_large(std::string_view what);

}  // namespace cordon::policy::git
