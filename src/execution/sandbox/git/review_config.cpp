#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/credentials/remotes.hpp"
#include "execution/sandbox/git/review.hpp"
#include "policy/git/config_change.hpp"
#include "policy/git/config_files.hpp"
#include "policy/roots.hpp"

namespace cordon::sandbox {
namespace {

namespace git = policy::git;

constexpr std::size_t max_shown_key = 200;

/// Where such a path leads depends on who follows it, or on a directory that could become a link.
bool is_unsettled(const std::string& url, const base::ResolvedPath& place) {
  const std::vector<std::string_view> names = base::split(url, '/');
  const auto descent =
      std::ranges::find_if(names, [](std::string_view name) { return name != "." && name != ".."; });
  const auto is_per_process = [](const std::string& path) {
    return base::is_within_any(path, {"/proc", "/dev"});
  };
  return std::find(descent, names.end(), "..") != names.end() || is_per_process(place.path) ||
         std::ranges::any_of(place.links, is_per_process);
}

/// What the configs of the repository say, apart from the entries `own`.
Result<git::ConfigEntries> entries_elsewhere(const git::KnownRepository& repository,
                                             const git::ConfigEntries& own) {
  git::ConfigFiles files;
  git::ConfigEntries all = CORDON_TRY(files.read_shared());
  for (const char* name : {"config", "config.worktree"})
    base::append(all, CORDON_TRY(files.read(repository.directory, name)));
  for (const git::LinkedWorktree& tree : repository.linked)
    base::append(all, CORDON_TRY(files.read(tree.record, "config.worktree")));
  std::map<std::string, int> left;
  for (const git::ConfigEntry& entry : own) ++left[entry.key];
  std::erase_if(all, [&](const git::ConfigEntry& entry) { return left[entry.key]-- > 0; });
  return all;
}

}  // namespace

protocol::Answer GitReview::review_config(const Question& question) {
  const std::string& path = question.refusal.path;
  const git::KnownRepository* repository = repository_configured_by(path);
  if (repository == nullptr || !has_only_gits_guards(path) || guards_touching(path) != std::vector{path})
    return {};
  const git::ConfigEntries before = git::parse_config(question.replaced).entries;
  const Result<git::ConfigEntries> others = entries_elsewhere(*repository, before);
  if (!others) return refuse(others.error().message);

  const std::set<std::string> had = git::remotes_in(before);
  std::set<std::string>& added = added_remotes_[path];
  constexpr std::string_view hooks_key = "core.hookspath";
  const bool has_hooks_path =
      git::last_entry(before, hooks_key) != nullptr || git::last_entry(*others, hooks_key) != nullptr;
  // Whoever protects the hooks by name does not want others in their place.
  const bool may_get_hooks_path =
      !has_hooks_path && has_only_gits_guards(base::child_of(repository->directory, "hooks"));
  std::optional<git::Objection> objection = git::judge_config_change(
      question.replaced, question.contents,
      {git::remotes_in(*others), added, base::name_of(path) != "config",
       [&](const std::string& url) { return is_exposed(*repository, url); },
       may_get_hooks_path ? managers_.hooks_paths_for(repository->directory) : std::set<std::string>()});
  // Git takes a remote's branches away first, and the remote itself last.
  const bool removes_remote =
      is_running(question, "remote", "remove") || is_running(question, "remote", "rm");
  if (removes_remote && had.contains(question.arguments.back()) && !added.contains(question.arguments.back()))
    objection = {base::concat("remote.", question.arguments.back(), ".url"),
                 "says where an existing remote leads"};

  was_harmless_.try_emplace(path, true).first->second &= !objection;
  if (objection) {
    return refuse(base::concat(
        "a change to ", base::quote(path), " was refused: ",
        objection->key.empty() ? "the new text" : base::quote(objection->key.substr(0, max_shown_key)), " ",
        objection->reason,
        ". Git may have done its other steps; to finish, run it again with that file granted"));
  }
  const git::ConfigEntries after = git::parse_config(question.contents).entries;
  for (const std::string& name : git::remotes_in(after)) {
    if (!had.contains(name)) added.insert(name);
  }
  const bool adds_submodule = std::ranges::any_of(after, [&](const git::ConfigEntry& entry) {
    return entry.section() == "submodule" && entry.name() == "url" && !base::contains(before, entry);
  });
  if (const Result<> pinned =
          added.empty() && !adds_submodule ? Result<>() : credentials::pin_remotes(repository->directory);
      !pinned)
    return refuse("a remote cannot be added: " + pinned.error().message);
  for (const git::ConfigEntry& entry : after) {
    if (entry.key == hooks_key && !has_hooks_path) new_hooks_paths_.insert(entry.value.value_or(""));
  }
  return {.allowed = true};
}

// An included or a global file is shared with other repositories, whose remotes are not known here.
const git::KnownRepository* GitReview::repository_configured_by(const std::string& path) const {
  const std::string directory = base::parent_of(path);
  const std::string_view name = base::name_of(path);
  for (const git::KnownRepository& repository : layout_.repositories) {
    const bool is_record = std::ranges::any_of(
        repository.linked, [&](const git::LinkedWorktree& tree) { return tree.record == directory; });
    if (directory == repository.directory ? name == "config" || name == "config.worktree"
                                          : is_record && name == "config.worktree") {
      return &repository;
    }
  }
  return nullptr;
}

bool GitReview::is_exposed(const git::KnownRepository& repository, const std::string& url) const {
  const std::vector<std::string> writable =
      git::with_shared_places(policy::paths_of(confined_.writable_roots()));
  const auto is_writable = [&](const std::string& path) { return base::is_within_any(path, writable); };
  const auto is_protected = [&](const std::string& path) {
    return layout_.lifted.empty() &&
           std::ranges::any_of(layout_.repositories, [&](const git::KnownRepository& known) {
             return known.directory == path || known.directory == base::child_of(path, ".git");
           });
  };
  // A relative path starts at whichever work tree git is run in.
  std::set<std::string> starts = repository.work_trees;
  if (starts.empty()) starts.insert(repository.directory);
  return std::ranges::any_of(starts, [&](const std::string& start) {
    // Git tries each of these spellings. It prefers `/.git`, which is protected in a known repository.
    for (const char* suffix : {"", "/.git", ".git", ".git/.git"}) {
      const base::ResolvedPath place = git::locate(start, url + suffix);
      if (place.path.empty() || is_unsettled(url, place) || std::ranges::any_of(place.links, is_writable))
        return true;
      if (is_protected(place.path)) return false;
      if (is_writable(place.path)) return true;
    }
    return false;
  });
}

}  // namespace cordon::sandbox
