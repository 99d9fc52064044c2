#include "policy/git/layout.hpp"

#include <functional>
#include <utility>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/git/config_files.hpp"
#include "policy/git/disk.hpp"
#include "policy/git/other_systems.hpp"
#include "policy/git/repository.hpp"

namespace cordon::policy::git {
namespace {

using base::child_of;
using base::FileKind;
using Paths = std::vector<std::string>;

/// Names in directories, and paths in config files.
constexpr std::size_t max_names = 50 * max_repositories;

constexpr std::string_view hook_names =
    "applypatch-msg commit-msg fsmonitor-watchman p4-changelist p4-post-changelist p4-pre-submit "
    "p4-prepare-changelist post-applypatch post-checkout post-commit post-index-change post-merge "
    "post-receive post-rewrite post-update pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push "
    "pre-rebase pre-receive prepare-commit-msg proc-receive push-to-checkout reference-transaction "
    "sendemail-validate update";

bool names_one_hook(const ConfigEntry& entry) {
  return entry.key == "core.fsmonitor" || (entry.section() == "hook" && entry.name() == "command");
}

bool names_hooks(const ConfigEntry& entry) {
  return entry.key == "core.hookspath" || entry.key == "init.templatedir" || names_one_hook(entry);
}

class LayoutFinder {
 public:
  LayoutFinder(const std::string& workspace, const Paths& writable)
      : workspace_(workspace), writable_(writable) {}

  Result<Layout> run(const Paths& starts) && {
    shared_ = CORDON_TRY(files_.read_shared());
    std::erase_if(shared_, std::not_fn(names_hooks));
    CORDON_TRY(add_configured_hooks(shared_, ""));
    CORDON_TRY(add_from_environment());
    for (const std::string& start : starts) CORDON_TRY(search_upwards(start));
    CORDON_TRY(add_pending());
    pending_ = std::exchange(other_worktrees_, {});
    is_past_own_repositories_ = true;
    CORDON_TRY(add_pending());
    return std::move(layout_);
  }

 private:
  struct Seen {
    std::size_t position = 0;
    /// The entries of its config that name hooks or submodules.
    ConfigEntries entries;
    std::set<std::string> directories;
  };

  /// A queue, since a command chooses how deep submodules nest.
  Result<> add_pending() {
    while (!pending_.empty()) {
      const Repository next = std::move(pending_.back());
      pending_.pop_back();
      CORDON_TRY(add_repository(next));
    }
    for (const base::ResolvedPath& source : files_.sources()) protect(source, Role::config);
    for (const std::string& path : files_.closed()) protect_if_closed(path);
    return {};
  }

  void protect(const std::string& path, Role role) {
    // A link to the workspace itself, or above, must not make all of it read-only.
    if (!base::is_within_any(path, writable_) || base::is_within(workspace_, path)) return;
    if (layout_.control_paths.emplace(path, role).second && is_past_own_repositories_)
      layout_.of_other_worktrees.insert(path);
  }

  void protect_links(const Paths& links) {
    for (const std::string& link : links) protect(link, Role::pointer);
  }

  void protect(const base::ResolvedPath& place, Role role) {
    protect(place.path, role);
    protect_links(place.links);
  }

  /// What cannot be looked into is protected whole, which also keeps it closed.
  bool protect_if_closed(const std::string& path) {
    if (path.empty() || !is_closed(path)) return false;
    protect(base::nearest_existing(path), Role::unreadable);
    return true;
  }

  Result<> count_names(std::size_t count, const std::string& where) {
    names_ += count;
    if (names_ <= max_names) return {};
    return too_large(base::concat("there are more than ", std::to_string(max_names),
                                  " hooks and submodule names, the last in ", base::quote(where)));
  }

  Result<> count_repository(const std::string& directory) {
    counted_.insert(directory);
    if (counted_.size() <= max_repositories) return {};
    return too_large(base::concat("there are more than ", std::to_string(max_repositories),
                                  " repositories, submodules and worktrees, such as ",
                                  base::quote(directory)));
  }

  Result<Paths> names_in(const base::ResolvedPath& directory) {
    if (directory.kind != FileKind::directory || protect_if_closed(directory.path)) return Paths{};
    Paths names = base::list_directory(directory.path);
    CORDON_TRY(count_names(names.size(), directory.path));
    return names;
  }

  Result<> enqueue(std::optional<Repository> repository) {
    if (!repository) return {};
    CORDON_TRY(count_repository(repository->directory));
    const bool is_other_worktree = repository->directory != repository->common &&
                                   !base::is_within(workspace_, repository->work_tree) &&
                                   !is_past_own_repositories_;
    if (is_other_worktree) pending_.push_back({repository->common, repository->common});
    (is_other_worktree ? other_worktrees_ : pending_).push_back(*std::move(repository));
    return {};
  }

  Result<> search_upwards(std::string directory) {
    for (; searched_.insert(directory).second; directory = base::parent_of(directory)) {
      std::optional<Repository> found = repository_of_work_tree(directory);
      if (!found) found = bare_repository(directory);
      CORDON_TRY(enqueue(std::move(found)));
      const OtherSystems others = other_systems_at(directory);
      for (const base::ResolvedPath& file : others.obeyed) protect(file, Role::other_system);
      for (const base::ResolvedPath& store : others.git_stores)
        CORDON_TRY(enqueue(Repository{store.path, store.path, "", "", store.links}));
    }
    return {};
  }

  Result<> add_from_environment() {
    CORDON_TRY(enqueue(repository_in_environment(workspace_)));
    const std::optional<std::string> named = base::variable("GIT_COMMON_DIR");
    if (!named) return {};
    const base::ResolvedPath common = locate(workspace_, *named);
    return enqueue(Repository{common.path, common.path, workspace_, "", common.links});
  }

  Result<> add_repository(const Repository& repository) {
    protect(repository.pointer, Role::pointer);
    protect_links(repository.links);
    if (repository.directory.empty()) protect_if_closed(repository.pointer);
    if (repository.directory.empty() || protect_if_closed(repository.directory)) return {};
    const auto [place, is_new] = seen_.try_emplace(repository.common, Seen{layout_.repositories.size()});
    Seen& seen = place->second;
    if (is_new) CORDON_TRY(add_common_directory(repository.common, seen));

    ConfigEntries own;
    if (seen.directories.insert(repository.directory).second) {
      own = CORDON_TRY(add_git_directory(repository, seen));
    } else {
      own = own_entries_[repository.directory];
    }
    return add_work_tree(repository.work_tree, own, seen);
  }

  /// What all worktrees of a repository share.
  Result<> add_common_directory(const std::string& common, Seen& seen) {
    layout_.repositories.push_back({common});
    seen.entries = CORDON_TRY(read_relevant(common, "config"));
    CORDON_TRY(add_hooks(locate(common, "hooks")));
    // Git would prefer a repository of this name, even for a push.
    protect(child_of(common, ".git"), Role::pointer);
    // If a command damages `.git`, git tries the top of the work tree as a bare repository, which needs a
    // HEAD.
    if (const std::string head = child_of(base::parent_of(common), "HEAD");
        base::name_of(common) == ".git" && !base::exists(head))
      protect(head, Role::pointer);
    CORDON_TRY(enqueue(Repository{common, common, work_tree_of(common)}));

    const base::ResolvedPath records = locate(common, "worktrees");
    protect_links(records.links);
    for (const std::string& name : CORDON_TRY(names_in(records))) {
      const base::ResolvedPath record = locate(records.path, name);
      if (record.kind != FileKind::directory) continue;
      const base::ResolvedPath pointer = follow_pointer(child_of(record.path, "gitdir"), record.path);
      const std::string work_tree = work_tree_of(pointer.path);
      const bool is_locked = base::exists(child_of(record.path, "locked"));
      layout_.repositories[seen.position].linked.push_back({record.path, pointer.path, is_locked});
      // The pointer is protected while it is absent too, so that it cannot be replaced in two steps.
      CORDON_TRY(enqueue(
          Repository{record.path, common, work_tree, work_tree.empty() ? "" : pointer.path, record.links}));
    }
    return {};
  }

  /// What each worktree has for itself. Returns the entries that apply there.
  Result<ConfigEntries> add_git_directory(const Repository& repository, Seen& seen) {
    const std::string& directory = repository.directory;
    protect(locate(directory, "commondir"), Role::pointer);
    if (directory != repository.common) protect(locate(directory, "gitdir"), Role::pointer);
    ConfigEntries own = CORDON_TRY(read_relevant(directory, "config.worktree"));
    for (const ConfigEntries* more : {&seen.entries, &shared_}) base::append(own, *more);
    CORDON_TRY(count_names(own.size(), directory));
    // The hooks of a push, and all those of a bare repository, run in here.
    CORDON_TRY(add_configured_hooks(own, directory));
    CORDON_TRY(add_submodules(locate(directory, "modules")));
    for (const ConfigEntry& entry : own) {
      // Files planted half way along such a name would end the search above.
      if (entry.section() == "submodule" && entry.subsection().value_or("").contains('/'))
        CORDON_TRY(add_submodule(locate(directory, base::concat("modules/", *entry.subsection()))));
      if (entry.key == "core.worktree" && entry.value && directory == repository.common)
        CORDON_TRY(add_work_tree(locate(directory, *entry.value).path, own, seen));
    }
    return own_entries_[directory] = std::move(own);
  }

  Result<> add_work_tree(const std::string& work_tree, const ConfigEntries& entries, const Seen& seen) {
    if (work_tree.empty() || !layout_.repositories[seen.position].work_trees.insert(work_tree).second)
      return {};
    CORDON_TRY(add_configured_hooks(entries, work_tree));
    CORDON_TRY(add_nested(work_tree));

    // A submodule may keep its repository in its own work tree. A command can edit .gitmodules, but the
    // config lists a submodule too, under a name that is usually its path.
    const ConfigEntries listed = entries_of(child_of(work_tree, ".gitmodules"));
    CORDON_TRY(count_names(listed.size() + entries.size(), work_tree));
    Paths names;
    for (const ConfigEntry& entry : listed) {
      if (entry.section() == "submodule" && entry.name() == "path" && entry.value)
        names.push_back(*entry.value);
    }
    for (const ConfigEntry& entry : entries) {
      if (entry.section() == "submodule" && entry.subsection()) names.emplace_back(*entry.subsection());
    }
    for (const std::string& name : std::set(names.begin(), names.end())) {
      const std::string path = locate(work_tree, name).path;
      if (base::is_within(path, work_tree)) CORDON_TRY(add_nested(path));
    }
    return {};
  }

  /// Follows the `.git` of a directory that is meant to be a work tree, wherever that leads.
  Result<> add_nested(const std::string& directory) {
    if (searched_.contains(directory) || !nested_.insert(directory).second) return {};
    std::optional<Repository> found = repository_of_work_tree(directory);
    if (!found) protect_if_closed(directory);
    return enqueue(std::move(found));
  }

  /// False if `place` is no repository.
  Result<bool> add_submodule(const base::ResolvedPath& place) {
    if (place.kind != FileKind::directory || !base::is_regular_file(child_of(place.path, "config")))
      return false;
    CORDON_TRY(enqueue(Repository{place.path, place.path, "", "", place.links}));
    return true;
  }

  /// A submodule's name may hold slashes.
  Result<> add_submodules(const base::ResolvedPath& modules) {
    for (std::vector<base::ResolvedPath> open{modules}; !open.empty();) {
      const base::ResolvedPath parent = std::move(open.back());
      open.pop_back();
      protect_links(parent.links);
      for (const std::string& name : CORDON_TRY(names_in(parent))) {
        base::ResolvedPath child = locate(parent.path, name);
        if (!CORDON_TRY(add_submodule(child)) && child.links.empty()) open.push_back(std::move(child));
      }
    }
    return {};
  }

  Result<ConfigEntries> read_relevant(const std::string& directory, std::string_view name) {
    ConfigEntries entries = CORDON_TRY(files_.read(directory, name));
    std::erase_if(entries, [](const ConfigEntry& entry) {
      return !names_hooks(entry) && entry.key != "core.worktree" &&
             !(entry.section() == "submodule" && entry.name() == "url");
    });
    return entries;
  }

  /// Every value counts, not only the last: which is last may depend on a condition. Relative ones start at
  /// `start`, and are passed over if that is empty.
  Result<> add_configured_hooks(const ConfigEntries& entries, const std::string& start) {
    for (const ConfigEntry& entry : entries) {
      if (!names_hooks(entry)) continue;
      for (std::string path : files_.paths_in(entry)) {
        if (!base::is_absolute(path) && (start.empty() || entry.key == "init.templatedir")) continue;
        if (!names_one_hook(entry)) {
          CORDON_TRY(add_hooks(locate(start, path)));
          continue;
        }
        // A shell command, whose first word may be a path.
        path.erase(std::min(path.find(' '), path.size()));
        if (base::has_separator(path)) protect(locate(start, path), Role::hooks);
      }
    }
    return {};
  }

  Result<> add_hooks(const base::ResolvedPath& directory) {
    if (directory.kind == FileKind::other && base::is_within(directory.path, "/dev")) return {};
    protect(directory, Role::hooks);
    if (directory.path.empty() || !hook_directories_.insert(directory.path).second) return {};
    if (base::is_within(workspace_, directory.path)) {
      for (const std::string_view name : base::split(hook_names, ' '))
        protect(locate(directory.path, name), Role::hooks);
      return {};
    }
    for (const std::string& name : CORDON_TRY(names_in(directory))) {
      if (name.ends_with(".sample")) continue;
      const base::ResolvedPath hook = locate(directory.path, name);
      if (hook.links.empty()) continue;
      // Git runs no directory, and no device.
      if (hook.kind == FileKind::regular || hook.kind == FileKind::absent) protect(hook.path, Role::hooks);
      for (const std::string& link : hook.links) {
        if (!base::is_within(link, directory.path)) protect(link, Role::pointer);
      }
    }
    return {};
  }

  const std::string& workspace_;
  const Paths& writable_;
  Layout layout_;
  ConfigFiles files_;
  ConfigEntries shared_;
  std::vector<Repository> pending_;
  std::vector<Repository> other_worktrees_;
  bool is_past_own_repositories_ = false;
  std::map<std::string, Seen> seen_;
  std::map<std::string, ConfigEntries> own_entries_;
  std::set<std::string> searched_;
  std::set<std::string> nested_;
  std::set<std::string> hook_directories_;
  std::set<std::string> counted_;
  std::size_t names_ = 0;
};

}  // namespace

std::string work_tree_of(const std::string& dot_git) {
  return base::name_of(dot_git) == ".git" ? base::parent_of(dot_git) : "";
}

std::pair<const KnownRepository*, std::string> innermost_work_tree(const Layout& layout,
                                                                   const std::string& path) {
  std::pair<const KnownRepository*, std::string> best;
  for (const KnownRepository& repository : layout.repositories) {
    for (const std::string& tree : repository.work_trees) {
      if (base::is_within(path, tree) && tree.size() > best.second.size()) best = {&repository, tree};
    }
  }
  return best;
}

Result<Layout> find_layout(const std::string& workspace, const Paths& starts, const Paths& writable) {
  return LayoutFinder(workspace, writable).run(starts);
}

}  // namespace cordon::policy::git
