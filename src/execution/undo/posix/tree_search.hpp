#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "execution/undo/posix/stored_step.hpp"

namespace cordon::undo {

/// Looks through the regular files below a directory, outside `.git`. All searches share one walk, which goes
/// only as far as they need.
class TreeSearch {
 public:
  struct File {
    std::string path;
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::int64_t born = 0;
    std::int64_t modified = 0;
    [[nodiscard]] auto identity() const { return std::tuple(device, inode, born); }
  };
  using Test = std::function<bool(const File&)>;

  explicit TreeSearch(const std::string& top) : directories_{top} {}

  /// Goes on until the test says that it has seen enough, or to the end.
  void visit(const Test& was_last) { std::ignore = has_file(SIZE_MAX, was_last); }
  /// Absent if there are more than `max_files`, and none of those passed.
  [[nodiscard]] std::optional<bool> has_file(std::size_t max_files, const Test& test);

 private:
  void read_next_directory();

  std::deque<std::string> directories_;
  std::deque<File> files_;
};

}  // namespace cordon::undo
