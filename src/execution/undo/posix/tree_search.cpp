#include "execution/undo/posix/tree_search.hpp"

#include <fcntl.h>

#include "base/files.hpp"
#include "base/path.hpp"

namespace cordon::undo {

void TreeSearch::read_next_directory() {
  const std::string directory = std::move(directories_.front());
  directories_.pop_front();
  for (const std::string& name : base::list_directory(directory)) {
    if (name == ".git") continue;
    std::string path = base::child_of(directory, name);
    const FileState found = journal::look_at(AT_FDCWD, path).value_or(FileState{});
    if (found.is_directory()) {
      directories_.push_back(std::move(path));
    } else if (found.is_file()) {
      files_.push_back({std::move(path), found.device, found.inode, found.born, found.modified});
    }
  }
}

std::optional<bool> TreeSearch::has_file(std::size_t max_files, const Test& test) {
  for (std::size_t at = 0; at < max_files; ++at) {
    while (at == files_.size() && !directories_.empty()) read_next_directory();
    if (at == files_.size()) return false;
    if (test(files_[at])) return true;
  }
  return std::nullopt;
}

}  // namespace cordon::undo
