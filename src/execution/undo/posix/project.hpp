#pragma once

#include <cstdint>
#include <string>
#include <tuple>

namespace cordon::undo {

/// What a history belongs to: the top of a repository, or else a directory. It is known by its inode, so the
/// history follows a rename, and a newcomer at the same path starts afresh.
struct Project {
  std::string top;
  /// Both 0 if it is absent, or its filesystem keeps no time of birth. It is then known by its path.
  std::uint64_t inode = 0;
  std::int64_t born = 0;
  auto fields() { return std::tie(top, inode, born); }

  [[nodiscard]] static Project at(std::string top);
  /// The one that a command in this workspace works in.
  [[nodiscard]] static Project of_workspace(const std::string& workspace);
  /// The one whose steps count there: that one, or else the nearest above that has any.
  [[nodiscard]] static Project with_steps(const std::string& store, const std::string& directory);

  /// Where its steps lie, or would lie.
  [[nodiscard]] std::string folder(const std::string& store) const;
};

[[nodiscard]] bool is_project_folder(std::string_view name);

}  // namespace cordon::undo
