#include "policy/git_layout.hpp"

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::policy {
namespace {

using base::child_of;
using base::FileKind;
using Paths = std::vector<std::string>;

constexpr std::size_t max_file = 1 << 20;
/// Bounds what a command can make every later launch pay.
constexpr int max_directories = 500;

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blank = " \t\r\n\"";
  text.remove_prefix(std::min(text.find_first_not_of(blank), text.size()));
  return text.substr(0, text.find_last_not_of(blank) + 1);
}

std::string contents_of(const std::string& path) {
  return base::kind_of(path) == FileKind::regular ? base::read_file(path, max_file).value_or("") : "";
}

/// Empty if `pointer` is, or if it passes a link that lies in `untrusted`.
std::string follow(const std::string& base, std::string_view pointer, const Paths& untrusted = {}) {
  pointer = trimmed(pointer);
  if (pointer.empty()) return "";
  const Result<base::ResolvedPath> target =
      base::resolve_path(base::is_absolute(pointer) ? pointer : child_of(base, pointer));
  const auto is_untrusted = [&](const std::string& link) { return base::is_within_any(link, untrusted); };
  return target && std::ranges::none_of(target->links, is_untrusted) ? target->path : "";
}

/// Every value of `key` in a file of git's config syntax, whatever its section.
Paths values_of(std::string_view config, std::string_view key) {
  Paths values;
  for (const std::string_view line : base::split(config, '\n')) {
    const std::size_t equals = line.find('=');
    if (equals != std::string_view::npos && base::ascii_lower(trimmed(line.substr(0, equals))) == key) {
      values.emplace_back(trimmed(line.substr(equals + 1)));
    }
  }
  return values;
}

std::string configured_work_tree(const std::string& repository, const Paths& untrusted = {}) {
  const Paths values = values_of(contents_of(repository + "/config"), "worktree");
  return values.empty() ? "" : follow(repository, values.back(), untrusted);
}

bool is_repository(const std::string& directory) {
  return base::kind_of(directory + "/HEAD") != FileKind::absent &&
         base::kind_of(directory + "/objects") != FileKind::absent;
}

class Collector {
 public:
  explicit Collector(Paths& paths) : paths_(paths) {}

  void add_repository(const std::string& directory, const std::string& work_tree) {
    for (const char* name : {"hooks", "config", "config.worktree", "commondir"})
      paths_.push_back(child_of(directory, name));
    const std::string config = contents_of(directory + "/config");
    add_named(work_tree, values_of(config, "hookspath"));
    if (config.contains("[include")) add_named(directory, values_of(config, "path"));
    for (const std::string& worktree : directories_in(directory + "/worktrees")) {
      for (const char* name : {"gitdir", "config.worktree", "commondir"})
        paths_.push_back(child_of(worktree, name));
      add_submodules(worktree + "/modules");
    }
    add_submodules(directory + "/modules");
  }

  /// Submodules whose repository is a directory in the work tree, as `git submodule add` of a clone leaves
  /// it.
  void add_embedded_submodules(const std::string& workspace) {
    for (const std::string& path : values_of(contents_of(workspace + "/.gitmodules"), "path")) {
      if (--listed_budget_ < 0) return;
      const std::string work_tree = follow(workspace, path);
      if (work_tree == workspace || !base::is_within(work_tree, workspace)) continue;
      if (base::kind_of(work_tree + "/.git") == FileKind::directory)
        add_repository(work_tree + "/.git", work_tree);
      add_embedded_submodules(work_tree);
    }
  }

 private:
  void add_named(const std::string& base, const Paths& values) {
    for (const std::string& value : values) {
      const std::string path = base::expand_home(value).value_or("");
      if (base::is_absolute(path) || (!path.empty() && !base.empty())) {
        paths_.push_back(base::is_absolute(path) ? path : child_of(base, path));
      }
    }
  }

  /// A directory that is too large or closed to look into is protected whole.
  Paths directories_in(const std::string& parent) {
    Paths found;
    if (base::kind_of(parent) == FileKind::absent) return found;
    const Paths names = base::list_directory(parent);
    if (std::ssize(names) > budget_ || base::kind_of(parent + "/.") == FileKind::absent) {
      paths_.push_back(parent);
      return found;
    }
    budget_ -= std::ssize(names);
    for (const std::string& name : names) {
      if (base::kind_of(child_of(parent, name)) == FileKind::directory)
        found.push_back(child_of(parent, name));
    }
    return found;
  }

  /// A submodule's name may hold slashes.
  void add_submodules(const std::string& modules) {
    for (const std::string& directory : directories_in(modules)) {
      if (base::kind_of(directory + "/config") != FileKind::regular) {
        add_submodules(directory);
        continue;
      }
      const std::string work_tree = configured_work_tree(directory);
      add_repository(directory, work_tree);
      if (!work_tree.empty() && base::kind_of(work_tree + "/.git") == FileKind::regular)
        paths_.push_back(work_tree + "/.git");
    }
  }

  Paths& paths_;
  std::ptrdiff_t budget_ = max_directories;
  std::ptrdiff_t listed_budget_ = max_directories;
};

}  // namespace

GitLayout find_git_layout(const std::string& workspace, const std::vector<std::string>& writable) {
  GitLayout layout;
  const std::string dot_git = child_of(workspace, ".git");
  const FileKind kind = base::kind_of(dot_git);
  if (kind == FileKind::absent) return layout;

  std::string repository = dot_git;
  if (kind == FileKind::link) {
    // Any path through the link has the link itself protected too.
    layout.control_paths.push_back(dot_git + "/config");
    repository = follow(workspace, ".git");
  } else if (kind != FileKind::directory) {
    layout.control_paths.push_back(dot_git);
    constexpr std::string_view prefix = "gitdir:";
    const std::string pointer = contents_of(dot_git);
    repository =
        pointer.starts_with(prefix) ? follow(workspace, std::string_view(pointer).substr(prefix.size())) : "";
  }
  if (repository.empty()) return layout;

  if (kind == FileKind::regular) {
    // An earlier command may have had the shared temp area even if this one does not.
    Paths untrusted = writable;
    base::append(untrusted, base::host_temp_directories());
    untrusted.insert(untrusted.end(), {"/dev/shm", base::variable("TMPDIR").value_or("/tmp")});
    bool points_back = false;
    const std::string common = follow(repository, contents_of(repository + "/commondir"));
    if (!common.empty() && base::parent_of(repository) == child_of(common, "worktrees")) {
      points_back = follow(repository, contents_of(repository + "/gitdir"), untrusted) == dot_git &&
                    !base::is_within_any(repository, writable);
      repository = common;
    } else {
      points_back = configured_work_tree(repository, untrusted) == workspace &&
                    base::kind_of(repository + "/config") == FileKind::regular;
    }
    if (points_back && is_repository(repository) && !base::is_within(workspace, repository) &&
        !base::is_within_any(repository, writable)) {
      layout.outside_directory = repository;
    }
  }
  Collector collector(layout.control_paths);
  collector.add_repository(repository, workspace);
  collector.add_embedded_submodules(workspace);
  return layout;
}

}  // namespace cordon::policy
