#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "execution/undo/posix/stored_step.hpp"
#include "policy/git/index.hpp"

// The files that are not just text with an owner.

namespace cordon::undo {

/// What tools rewrite all day, and can make again.
class ToolOutput {
 public:
  explicit ToolOutput(std::string top) : top_(std::move(top)) {}
  [[nodiscard]] bool has(std::string_view path);

 private:
  std::string top_;
  std::map<std::string, bool> is_package_;
};

/// The `objects` directory, if this is a git object or a folder of them. Otherwise empty.
[[nodiscard]] std::string_view git_objects_above(std::string_view path);
/// git's notes to itself, such as FETCH_HEAD and the reflogs, which are better left as they are than refused.
[[nodiscard]] bool is_git_scratch(std::string_view path);
[[nodiscard]] bool is_git_config(std::string_view path);
[[nodiscard]] bool is_git_index(std::string_view path);

/// Reads from `file`, which must outlive it.
[[nodiscard]] policy::git::Index index_in(const base::Descriptor& file);

struct GitIndex {
  std::size_t hash_size = 0;
  std::vector<policy::git::IndexEntry> entries;

  /// Absent unless the whole file is understood.
  [[nodiscard]] static std::optional<GitIndex> read(const std::string& file);
  /// Leaves out what a refresh changes.
  [[nodiscard]] bool stages_the_same_as(const GitIndex& other) const;
};

inline constexpr std::array<std::string_view, 3> database_endings{"-wal", "-journal", "-shm"};
/// The SQLite database that a file with this name would belong to, or else the path itself.
[[nodiscard]] std::string database_of(const std::string& path);
[[nodiscard]] bool is_database(const std::string& file, std::uint64_t size);

}  // namespace cordon::undo
