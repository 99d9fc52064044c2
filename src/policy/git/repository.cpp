#include "policy/git/repository.hpp"

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "policy/git/config_files.hpp"

namespace cordon::policy::git {
namespace {

/// Git reads no larger one.
constexpr std::size_t max_pointer_size = 1 << 20;

/// `named` is a git directory, or a file that points to one.
Repository repository_at(base::ResolvedPath named, const std::string& work_tree) {
  Repository found{.work_tree = work_tree, .links = std::move(named.links)};
  if (named.kind == base::FileKind::regular) {
    found.links.push_back(named.path);
    named = follow_pointer(named.path, work_tree, "gitdir: ");
    base::append(found.links, named.links);
  }
  if (named.kind == base::FileKind::regular || named.kind == base::FileKind::other) return found;
  found.directory = found.common = named.path;
  if (found.directory.empty()) return found;
  base::ResolvedPath common = follow_pointer(base::child_of(found.directory, "commondir"), found.directory);
  base::append(found.links, common.links);
  if (!common.path.empty()) found.common = std::move(common.path);
  return found;
}

}  // namespace

base::ResolvedPath follow_pointer(const std::string& file, const std::string& directory,
                                  std::string_view prefix) {
  std::string text = base::read_file(file, max_pointer_size).value_or("");
  text.erase(text.find_last_not_of("\r\n") + 1);
  text.erase(std::min(text.find('\0'), text.size()));
  if (!text.starts_with(prefix) || text.size() == prefix.size()) return {};
  return locate(directory, std::string_view(text).substr(prefix.size()));
}

std::optional<Repository> repository_of_work_tree(const std::string& directory) {
  base::ResolvedPath named = locate(directory, ".git");
  if (named.kind == base::FileKind::absent && named.links.empty()) return std::nullopt;
  const bool is_pointer = named.kind != base::FileKind::directory || !named.links.empty();
  Repository found = repository_at(std::move(named), directory);
  if (is_pointer) found.pointer = base::child_of(directory, ".git");
  return found;
}

std::optional<Repository> bare_repository(const std::string& directory) {
  const auto has = [&](const char* name) { return base::exists(base::child_of(directory, name)); };
  // The config is protected, so it marks a repository whose other parts a command has moved away.
  const bool is_one = (has("HEAD") && ((has("objects") && has("refs")) || has("commondir"))) ||
                      (has("config") && last_entry(entries_of(base::child_of(directory, "config")),
                                                   "core.repositoryformatversion") != nullptr);
  if (!is_one) return std::nullopt;
  return repository_at({directory, base::FileKind::directory}, "");
}

std::optional<Repository> repository_in_environment(const std::string& directory) {
  const std::optional<std::string> named = base::variable("GIT_DIR");
  if (!named) return std::nullopt;
  const base::ResolvedPath place = locate(directory, *named);
  Repository found = repository_at(place, base::parent_of(place.path));
  found.work_tree = locate(directory, base::variable("GIT_WORK_TREE").value_or(".")).path;
  return found;
}

}  // namespace cordon::policy::git
