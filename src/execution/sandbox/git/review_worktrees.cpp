// A command may remove or move a linked worktree that it can write, and may then use the names again. That
// gives it no more than it has in a worktree that it adds itself.
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/sandbox/git/review.hpp"
#include "policy/git/disk.hpp"

namespace cordon::sandbox {
namespace {

bool is_missing(const std::string& path) {
  return path.empty() || (!base::exists(path) && !policy::git::is_closed(path));
}

std::string tree_of(const std::string& dot_git) {
  return base::name_of(dot_git) == ".git" ? base::parent_of(dot_git) : "";
}

/// Whether a HEAD is to go from a branch that is known to be gone to another.
bool follows_renamed_branch(const protocol::Question& question, const std::string& repository) {
  constexpr std::string_view on_branch = "ref: refs/heads/";
  constexpr std::size_t max_packed_bytes = std::size_t{256} << 20;
  if (!question.replaced.starts_with(on_branch) || !question.contents.starts_with(on_branch)) return false;
  const std::string_view old = base::trimmed(std::string_view(question.replaced).substr(4));
  const std::string loose = base::child_of(repository, old);
  // A directory is what renaming `a` to `a/b` leaves.
  if (!is_missing(loose) && !base::is_directory(loose)) return false;
  const std::string packed = base::child_of(repository, "packed-refs");
  const Result<std::string> refs = base::read_file(packed, max_packed_bytes);
  return refs ? !refs->contains(base::concat(" ", old, "\n")) : is_missing(packed);
}

}  // namespace

std::map<std::string, std::string> worktrees_by_head(const ConfinedPolicy& confined) {
  std::map<std::string, std::string> trees;
  const auto add = [&](const std::string& directory, const std::string& tree) {
    const std::string head = base::child_of(directory, "HEAD");
    if (!tree.empty() && confined.may_write(head).allowed && !confined.may_write(tree).allowed)
      trees.emplace(head, tree);
  };
  for (const policy::git::KnownRepository& repository : confined.git_layout().repositories) {
    if (!repository.linked.empty()) add(repository.directory, tree_of(repository.directory));
    for (const policy::git::LinkedWorktree& each : repository.linked) add(each.record, tree_of(each.pointer));
  }
  return trees;
}

// Git replaces these files, also for a `git status` there, but removes them only with their worktree.
void GitReview::add_state_of_others(const policy::git::KnownRepository& repository) {
  if (repository.linked.empty()) return;
  const Policy& policy = confined_.policy();
  const std::string own = policy::git::innermost_work_tree(layout_, policy.workspace).second;
  const auto add = [&](const std::string& directory, const std::string& tree, const std::string& owner) {
    if (!tree.empty() && (tree == own || confined_.may_write(tree).allowed)) return;
    for (const char* name : {"HEAD", "index"}) {
      const std::string file = base::child_of(directory, name);
      if (confined_.may_write(file).allowed && !base::contains(policy.write, file))
        state_of_others_.emplace(file, owner);
    }
  };
  for (const auto& [record, pointer, is_locked] : repository.linked) {
    add(record, tree_of(pointer), pointer);
    if (pointer == base::child_of(own, ".git"))
      add(repository.directory, tree_of(repository.directory), repository.directory);
  }
}

bool GitReview::is_head_of_other(const std::string& path) const {
  const auto state = state_of_others_.find(path);
  return state != state_of_others_.end() && base::name_of(path) == "HEAD" && !is_missing(state->second) &&
         base::is_regular_file(path);
}

std::optional<protocol::Answer> GitReview::review_head(const Question& question) {
  const std::string& path =
      is_head_of_other(question.destination) ? question.destination : question.refusal.path;
  if (!is_head_of_other(path) || question.operation == protocol::Operation::unlink) return std::nullopt;
  const std::string directory = base::parent_of(path);
  const bool is_linked = std::ranges::find(worktrees_, directory, &Worktree::record) != worktrees_.end();
  if (question.operation == protocol::Operation::install &&
      follows_renamed_branch(question, is_linked ? base::parent_of(base::parent_of(directory)) : directory))
    return Answer{.allowed = true};
  return refuse("the HEAD of another worktree was kept, since its files would no longer match");
}

bool GitReview::is_disposable(const Worktree& tree) const {
  return !tree.location.empty() && confined_.may_write(tree.location).allowed &&
         confined_.may_write(base::parent_of(tree.location)).allowed &&
         confined_.may_write(tree.record).allowed &&
         !base::is_within(confined_.policy().workspace, tree.location);
}

bool GitReview::concerns_only_other_worktrees(const std::string& path) const {
  return has_only_gits_guards(path) &&
         std::ranges::all_of(guards_touching(path), [&](const std::string& each) {
           return layout_.of_other_worktrees.contains(each);
         });
}

protocol::Answer GitReview::review_removal(const Question& question) {
  const std::string& path = question.refusal.path;
  if (const auto state = state_of_others_.find(path);
      state != state_of_others_.end() && !is_missing(state->second))
    return refuse("the HEAD and the index of another worktree were kept, since that needs them");
  Answer as_usual{.is_unguarded = confined_.may_write(path).allowed};
  if (!has_only_gits_guards(path)) return as_usual;
  // The directories above a worktree or a record are held in place too.
  if (!guards_touching(path).empty() && is_released(path)) return {.allowed = true};
  const Worktree* innermost = nullptr;
  for (const Worktree& tree : worktrees_) {
    if (base::is_within(path, tree.record)) return review_removal_in_record(question, tree);
    if (base::is_within(path, tree.location) &&
        (innermost == nullptr || tree.location.size() > innermost->location.size())) {
      innermost = &tree;
    }
  }
  return innermost != nullptr ? review_removal_in_tree(question, *innermost) : as_usual;
}

protocol::Answer GitReview::review_removal_in_record(const Question& question, const Worktree& tree) {
  const std::string& path = question.refusal.path;
  // A lock says that the worktree is on a disk that comes and goes.
  if (!is_missing(tree.pointer) || (tree.is_locked && !is_disposable(tree))) {
    if (!is_running(question, "worktree", "remove") && !is_running(question, "worktree", "prune"))
      return {.is_unguarded = confined_.may_write(path).allowed};
    return refuse(
        base::concat("the record of the worktree ", base::quote(tree.location),
                     " was kept whole, since the worktree could not be removed. To remove both, run "
                     "git from another worktree, with the directory that holds this one granted"));
  }
  if (!concerns_only_other_worktrees(path)) return {};
  state_of_others_.erase(path);
  if (path == tree.record) {
    for (const std::string& guarded : guards_touching(path)) {
      if (base::is_within(guarded, path)) released_.insert(guarded);
    }
    if (const std::string pointer = base::child_of(tree.origin, ".git");
        layout_.of_other_worktrees.contains(pointer))
      released_.insert(pointer);
  }
  return {.allowed = true};
}

protocol::Answer GitReview::review_removal_in_tree(const Question& question, const Worktree& tree) {
  const std::string& path = question.refusal.path;
  // The mounts have moved with the worktree.
  const std::string as_guarded = tree.origin + path.substr(tree.location.size());
  const bool is_protected = !confined_.may_write(as_guarded).allowed;
  const bool removes_tree = is_running(question, "worktree", "remove");
  if (!is_disposable(tree) && is_protected && removes_tree) {
    return refuse(base::concat("the worktree ", base::quote(tree.location),
                               " cannot be removed from here. Git may have deleted some of its files; `git "
                               "restore .` brings the tracked ones back"));
  }
  const bool may_go = is_disposable(tree) && !guards_touching(as_guarded).empty() &&
                      concerns_only_other_worktrees(as_guarded) &&
                      (removes_tree || path == tree.pointer || is_missing(tree.pointer));
  return {.allowed = may_go, .is_unguarded = !may_go && !is_protected};
}

protocol::Answer GitReview::review_move(const Question& question) {
  const std::string& path = question.refusal.path;
  if (!is_released(question.destination)) return {};
  const auto tree = std::ranges::find(worktrees_, path, &Worktree::location);
  if (tree == worktrees_.end() || released_.contains(base::child_of(tree->record, "commondir")))
    return {.is_unguarded = is_released(path)};

  const std::string record_file = base::child_of(tree->record, "gitdir");
  const auto lies_in_tree = [&](const std::string& each) { return base::is_within(each, path); };
  const bool holds_more =
      std::ranges::any_of(confined_.writable_roots(), lies_in_tree, &PathRule::path) ||
      std::ranges::any_of(worktrees_, lies_in_tree, &Worktree::record) ||
      std::ranges::any_of(layout_.repositories, lies_in_tree, &policy::git::KnownRepository::directory);
  if (!is_disposable(*tree) || holds_more || !concerns_only_other_worktrees(path) ||
      !concerns_only_other_worktrees(tree->origin) || !concerns_only_other_worktrees(record_file) ||
      !layout_.control_paths.contains(record_file) || !is_missing(question.destination)) {
    return {};
  }
  if (!is_running(question, "worktree", "move"))
    return refuse(base::concat(base::quote(path), " is a git worktree; move it with `git worktree move`"));

  // Git rewrites both of these next, in place.
  released_.insert({record_file, base::child_of(tree->origin, ".git")});
  tree->location = question.destination;
  tree->pointer = base::child_of(tree->location, ".git");
  return {.allowed = true, .uncover = {record_file, tree->pointer}};
}

}  // namespace cordon::sandbox
