#include "execution/undo/posix/ignored.hpp"

#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/undo/posix/stored_step.hpp"

namespace cordon::undo {
namespace {

bool would_stall_git(const std::string& directory, const std::string& top) {
  const FileState rules = found_at(base::child_of(directory, ".gitignore"));
  return (rules.exists() && !rules.is_file()) ||
         (directory.size() > top.size() && would_stall_git(base::parent_of(directory), top));
}

}  // namespace

std::set<std::string> ignored_among(const std::vector<std::string>& paths, ScratchGit& git,
                                    const std::string& top) {
  constexpr std::size_t any_hash_size = 20;
  std::string asked;
  std::string cleared;
  for (const std::string& path : paths) {
    const std::string directory = base::parent_of(path);
    if (!base::is_within(directory, top) || (directory != cleared && would_stall_git(directory, top)))
      continue;
    cleared = directory;
    asked += path + '\0';
  }
  if (asked.empty()) return {};
  // git fails where none is ignored.
  const std::string answer = git.output_of({{"check-ignore", "--no-index", "-z", "--stdin"},
                                            asked,
                                            any_hash_size,
                                            {"GIT_WORK_TREE=" + top}})
                                 .value_or("");
  std::set<std::string> ignored;
  for (const std::string_view path : base::split(answer, '\0')) ignored.emplace(path);
  return ignored;
}

}  // namespace cordon::undo
