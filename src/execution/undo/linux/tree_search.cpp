#include "execution/undo/linux/tree_search.hpp"

#include <fcntl.h>

#include <deque>

#include "base/files.hpp"
#include "base/path.hpp"

namespace cordon::undo {

std::optional<bool> has_file(
    const std::string& top, std::size_t max_names,
    const std::function<bool(const std::string& path, const FileState& state)>& test) {
  for (std::deque<std::string> directories{top}; !directories.empty(); directories.pop_front()) {
    for (const std::string& name : base::list_directory(directories.front())) {
      if (name == ".git") continue;
      if (max_names-- == 0) return std::nullopt;
      std::string path = base::child_of(directories.front(), name);
      const FileState found = journal::look_at(AT_FDCWD, path).value_or(FileState{});
      if (found.is_file() && test(path, found)) return true;
      if (found.is_directory()) directories.push_back(std::move(path));
    }
  }
  return false;
}

}  // namespace cordon::undo
