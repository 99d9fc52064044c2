#include "policy/git/opening.hpp"

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "policy/git/config_files.hpp"
#include "policy/git/index.hpp"
#include "policy/git/repository.hpp"

namespace cordon::policy::git {
namespace {

constexpr std::size_t max_compared_entries = 2000;
constexpr int max_shared_indexes = 16;

/// What a repository's own files say of its work tree.
class WorkTreeEvidence {
 public:
  WorkTreeEvidence(const Repository& repository, const std::vector<std::string>& writable)
      : repository_(repository),
        untrusted_(with_shared_places(writable)),
        format_(entries_of(base::child_of(repository.common, "config"))) {
    if (says("extensions.worktreeconfig"))
      base::append(format_, entries_of(base::child_of(repository.directory, "config.worktree")));
  }

  /// Anyone can write a pointer to a repository, so the repository has to agree.
  [[nodiscard]] bool confirms_work_tree() const {
    const std::string& directory = repository_.directory;
    const std::string dot_git = base::child_of(repository_.work_tree, ".git");
    if (!base::exists(base::child_of(directory, "HEAD")) ||
        !base::exists(base::child_of(repository_.common, "objects"))) {
      return false;
    }
    if (directory != repository_.common) {
      return base::parent_of(directory) == base::child_of(repository_.common, "worktrees") &&
             leads_to(follow_pointer(base::child_of(directory, "gitdir"), directory), dot_git);
    }
    if (const ConfigEntry* named = last_entry(format_, "core.worktree"); named != nullptr && named->value)
      return leads_to(locate(directory, *named->value), repository_.work_tree);
    if (directory == dot_git) return !says("core.bare");
    if (base::name_of(directory) == ".git") return false;
    return has_indexed_work_tree() || (!says("core.bare") && is_younger_than_pointer());
  }

  [[nodiscard]] bool tracks(std::string_view subdirectory) const {
    return any_index([&](const Index& each) { return lists_files_in(each, subdirectory); });
  }

  [[nodiscard]] bool tracks_file(std::string_view name) const {
    return any_index([&](const Index& each) { return entry_from(each, name).name == name; });
  }

 private:
  [[nodiscard]] bool any_index(const std::function<bool(const Index&)>& lists) const {
    if (lists(index("index"))) return true;
    // A split index keeps most of its entries in a second file.
    int left = max_shared_indexes;
    return std::ranges::any_of(base::list_directory(repository_.directory), [&](const std::string& name) {
      return name.starts_with("sharedindex.") && left-- > 0 && lists(index(name));
    });
  }

  [[nodiscard]] bool says(std::string_view key) const {
    const ConfigEntry* entry = last_entry(format_, key);
    return entry != nullptr && entry->is_true();
  }

  [[nodiscard]] bool leads_to(const base::ResolvedPath& way, const std::string& place) const {
    return way.path == place && std::ranges::none_of(way.links, [&](const std::string& link) {
             return base::is_within_any(link, untrusted_);
           });
  }

  [[nodiscard]] Index index(std::string_view name) const {
    const ConfigEntry* hash = last_entry(format_, "extensions.objectformat");
    return {[path = base::child_of(repository_.directory, name)](std::uint64_t offset, std::size_t length) {
              return read_part(path, offset, length);
            },
            hash != nullptr && hash->value == "sha256" ? 32U : 20U};
  }

  /// The index notes each file's inode and change time, which no command can choose. Only files at the top
  /// count: further down, a link could lead to another work tree's.
  [[nodiscard]] bool has_indexed_work_tree() const {
    return std::ranges::any_of(
        first_entries(index("index"), max_compared_entries), [&](const IndexEntry& entry) {
          if (entry.name.empty() || base::has_separator(entry.name)) return false;
          const std::optional<FileStamp> file = stamp_of(base::child_of(repository_.work_tree, entry.name));
          return file && static_cast<std::uint32_t>(file->inode) == entry.inode &&
                 file->changed == entry.changed;
        });
  }

  /// `--separate-git-dir` writes the pointer before it fills the repository. A forged one comes after.
  [[nodiscard]] bool is_younger_than_pointer() const {
    const std::optional<FileStamp> pointer = stamp_of(repository_.pointer);
    if (!pointer || repository_.links != std::vector{repository_.pointer}) return false;
    constexpr const char* parts[] = {"HEAD", "config", "description", "hooks", "info", "objects", "refs"};
    return std::ranges::all_of(parts, [&](const char* name) {
      const std::optional<FileStamp> part = stamp_of(base::child_of(repository_.directory, name));
      return !part || pointer->changed <= part->modified;
    });
  }

  const Repository& repository_;
  std::vector<std::string> untrusted_;
  ConfigEntries format_;
};

Opening::Reason reason_to_open(const Repository& repository, const std::string& workspace,
                               const std::vector<std::string>& writable) {
  using enum Opening::Reason;
  const std::string home = locate(workspace, base::home_directory().value_or("/")).path;
  if (base::is_within(home, repository.work_tree) || base::is_within(home, repository.common))
    return holds_home;
  const WorkTreeEvidence evidence(repository, writable);
  if (base::is_within_any(repository.directory, writable) || !evidence.confirms_work_tree())
    return unproven_pointer;
  if (workspace == repository.work_tree) return linked_work_tree;
  return evidence.tracks(std::string_view(workspace).substr(repository.work_tree.size() + 1))
             ? tracked_subdirectory
             : untracked_subdirectory;
}

std::vector<std::string> other_work_trees_in(const Repository& repository) {
  std::vector<std::string> trees;
  const std::string records = base::child_of(repository.common, "worktrees");
  for (const std::string& name : base::list_directory(records)) {
    const std::string record = base::child_of(records, name);
    const base::ResolvedPath pointer = follow_pointer(base::child_of(record, "gitdir"), record);
    if (pointer.kind != base::FileKind::regular) continue;
    std::string tree = base::parent_of(pointer.path);
    if (base::is_within(tree, repository.common) && !base::is_within(tree, repository.work_tree) &&
        !base::is_within(repository.work_tree, tree))
      trees.push_back(std::move(tree));
  }
  return trees;
}

}  // namespace

std::optional<Repository> nearest_repository(const std::string& workspace) {
  if (std::optional<Repository> named = repository_in_environment(workspace)) return named;
  const std::string listed = base::variable("GIT_CEILING_DIRECTORIES").value_or("");
  std::vector<std::string> ceilings;
  for (const std::string_view each : base::split(listed, base::conventions.list_separator)) {
    if (base::is_absolute(each)) ceilings.push_back(locate(workspace, each).path);
  }
  for (std::string directory = workspace;;) {
    if (std::optional<Repository> found = repository_of_work_tree(directory)) return found;
    if (base::is_root(directory)) return std::nullopt;
    directory = base::parent_of(directory);
    if (base::contains(ceilings, directory)) return std::nullopt;
  }
}

bool is_tracked(const Repository& repository, const std::string& path) {
  if (repository.directory.empty() || path == repository.work_tree ||
      !base::is_within(path, repository.work_tree))
    return false;
  std::string name(base::name_of(path));
  for (std::string above = base::parent_of(path); !base::is_within(repository.work_tree, above);
       above = base::parent_of(above))
    name = base::concat(base::name_of(above), "/", name);
  const WorkTreeEvidence evidence(repository, {});
  return base::is_directory(path) ? evidence.tracks(name) : evidence.tracks_file(name);
}

Opening find_opening(const std::string& workspace, const std::vector<std::string>& writable) {
  const std::optional<Repository> repository = nearest_repository(workspace);
  if (!repository || repository->common.empty() || base::is_within_any(repository->common, writable) ||
      !base::is_within(workspace, repository->work_tree)) {
    return {};
  }
  Opening opening{Opening::Reason::not_needed, repository->common, repository->work_tree};
  if (base::is_within(workspace, repository->common)) {
    if (workspace != repository->work_tree || repository->directory == repository->common) return {};
    opening.neighbours = other_work_trees_in(*repository);
  }
  opening.reason = reason_to_open(*repository, workspace, writable);
  return opening;
}

std::vector<std::string> with_shared_places(std::vector<std::string> writable) {
  base::append(writable, base::host_temp_directories());
  writable.insert(writable.end(), {"/dev/shm", base::variable("TMPDIR").value_or("/tmp")});
  return writable;
}

}  // namespace cordon::policy::git
