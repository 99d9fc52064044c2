// A command may remove or move a linked worktree that it can write, and may then use the names again. That
// gives it no more than it has in a worktree that it adds itself.
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/sandbox/git/review.hpp"
#include "policy/git/disk.hpp"

namespace cordon::sandbox {

bool GitReview::is_missing(const std::string& path) {
  return path.empty() || (!base::exists(path) && !policy::git::is_closed(path));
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
