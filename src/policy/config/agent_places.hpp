#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cordon/agents.hpp"
#include "cordon/error.hpp"

namespace cordon::config {

using Paths = std::vector<std::string>;

/// A file or directory, or with `key` the members of that name in a file.
struct Part {
  std::string path;
  std::string key;
};

/// Finds on this machine the paths that a profile names.
class Places {
 public:
  [[nodiscard]] static Result<Places> of(const AgentProfile& profile, const std::string& workspace);

  /// A relative path lies in the workspace, and in the current directory too, since agents look there. A `*`
  /// in a name matches what exists now.
  [[nodiscard]] Result<Paths> find(const std::vector<std::string>& entries) const;
  /// The same for entries of the form PATH[#KEY].
  [[nodiscard]] Result<std::vector<Part>> find_parts(const std::vector<std::string>& entries) const;
  /// The same, with each `*` left as it is.
  [[nodiscard]] Result<std::vector<Part>> patterns(const std::vector<std::string>& entries) const;

  /// Link-free. `{state}` is the first.
  Paths state;
  /// `{own}`: a directory in the first that is for this workspace alone. Empty without `linked`.
  std::string own;
  /// The workspace, and then the directories from the current one up to there.
  Paths projects;
  /// Those, and the other tops of the repository that the workspace is a part of.
  Paths project_names;

 private:
  /// Each with the length of its start, in which a `*` is a character like any other.
  [[nodiscard]] Result<std::vector<std::pair<std::string, std::size_t>>> anchored(
      const std::string& entry) const;
};

/// Whether `path` is, or lies below, something that `pattern` matches.
[[nodiscard]] bool is_within_pattern(std::string_view path, std::string_view pattern);

/// Empty if it is not on PATH.
[[nodiscard]] std::string installed_program(const AgentProfile& profile);

}  // namespace cordon::config
