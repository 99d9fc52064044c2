#include "execution/sandbox/git/review.hpp"

#include <algorithm>

#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/undo/summary.hpp"
#include "launcher/protocol/path_rules.hpp"

namespace cordon::sandbox {
namespace {

constexpr std::size_t max_review_notes = 8;

std::string repository_for(const policy::git::Layout& layout, const std::string& workspace) {
  const policy::git::KnownRepository* const own = policy::git::innermost_work_tree(layout, workspace).first;
  if (own != nullptr) return own->directory;
  return layout.repositories.empty() ? "" : layout.repositories.front().directory;
}

}  // namespace

GitReview::GitReview(ConfinedPolicy confined)
    : confined_(std::move(confined)),
      layout_(confined_.git_layout()),
      record_(repository_for(layout_, confined_.policy().workspace)) {
  for (const policy::git::KnownRepository& repository : layout_.repositories) {
    for (const auto& [record, pointer, is_locked] : repository.linked) {
      const std::string place = policy::git::work_tree_of(pointer);
      worktrees_.push_back({record, pointer, place, place, is_locked});
    }
    add_state_of_others(repository);
  }
}

void GitReview::prepare(protocol::Plan& plan) const {
  plan.watch.ask_about_protected = true;
  for (const Worktree& tree : worktrees_) {
    if (!is_disposable(tree) && confined_.may_write(tree.record).allowed)
      plan.watch.ask_before_removing.push_back(tree.record);
  }
  // These would take a record apart, up to the first protected file in it.
  if (!worktrees_.empty()) plan.watch.refused_unasked = {"\nworktree\nremove\n", "\nworktree\nprune\n"};
  guard_state_of_others(plan);
}

protocol::Answer GitReview::answer(const Question& question, const IsGranted& is_granted) {
  using protocol::Operation;
  Answer answer;
  std::optional<Answer> usual_work = review_state(question, is_granted);
  if (!usual_work && !is_released(question.refusal.path)) usual_work = review_hook(question);
  if (!usual_work && !is_released(question.refusal.path)) usual_work = review_checkout(question);
  if (usual_work) {
    answer = *std::move(usual_work);
  } else if (question.operation == Operation::unlink || question.operation == Operation::rmdir) {
    answer = review_removal(question);
  } else if (question.operation == Operation::rename) {
    answer = review_move(question);
  } else if (is_released(question.refusal.path)) {
    answer.is_unguarded = true;
  } else if (question.operation == Operation::install) {
    answer = review_config(question);
  }
  answer.id = question.id;
  answer.is_held = answer.is_held && !is_granted(question.refusal.path);
  return answer;
}

std::optional<protocol::Answer> GitReview::review_hook(const Question& question) {
  const std::string& path = question.refusal.path;
  const std::string hooks = confined_.may_write(path).by.path;
  const auto guard = layout_.control_paths.find(hooks);
  if (guard == layout_.control_paths.end() || guard->second != policy::git::Role::hooks ||
      !has_only_gits_guards(path) || guards_touching(path) != std::vector{hooks})
    return std::nullopt;
  if (is_from_lfs(question)) return Answer{.is_held = true};
  if (!managers_.may_make(question, hooks)) return std::nullopt;
  hooks_.note(path);
  return Answer{.allowed = true};
}

std::vector<std::string> GitReview::opened_files() const {
  std::vector<std::string> paths = hooks_.noted();
  base::append(paths, checked_out_.noted());
  return paths;
}

std::vector<std::string> GitReview::notes_on_changes(bool has_kept_processes) const {
  const std::string& workspace = confined_.policy().workspace;
  std::vector<std::string> notes;
  notes.reserve(new_hooks_paths_.size() + 3);
  for (const std::string& value : new_hooks_paths_)
    notes.push_back(base::concat("set core.hooksPath, so git will run the hooks in ", base::quote(value),
                                 " outside the sandbox too"));
  Changes hooks{.runs_outside = has_kept_processes ? hooks_.noted() : hooks_.changed()};
  std::vector<std::string> files;
  for (const std::string& path : checked_out_.changed()) {
    if (as_checked_out(path)) {
      files.push_back(base::quote(undo::shown_path(path, workspace)));
    } else {
      hooks.runs_outside.push_back(path);
    }
  }
  if (!hooks.runs_outside.empty()) notes.push_back(undo::note_on_runs_outside(hooks, workspace));
  if (!files.empty())
    notes.push_back("git checked out another version of the protected " + base::join(files, ", "));
  // The index has the identity of the file in memory that git wrote, and a rebase does not look again.
  const auto own = files.empty() ? std::nullopt : policy::git::nearest_repository(workspace);
  if (own && base::is_directory(base::child_of(own->directory, "rebase-merge")))
    notes.emplace_back(
        "if the rebase stopped at local changes to that file, there are none; `git rebase --continue` goes "
        "on");
  return notes;
}

std::vector<std::string> GitReview::notes(const std::vector<protocol::Refusal>& refusals) const {
  std::vector<std::string> notes = notes_;
  for (const protocol::Refusal& refusal : refusals) {
    const auto judged = was_harmless_.find(refusal.path);
    if (refusal.operation != "rename" || judged == was_harmless_.end() || !judged->second) continue;
    notes.push_back(base::concat(
        "a harmless change to ", base::quote(refusal.path),
        " could not be written safely: another program had the file open, it has a second name or another "
        "owner, or its filesystem has no leases"));
  }
  return notes;
}

std::vector<std::string> GitReview::guards_touching(const std::string& path) const {
  std::vector<std::string> found;
  const auto overlap = [](std::string_view one, std::string_view other) {
    return base::is_within(one, other) || base::is_within(other, one);
  };
  const bool folds = base::is_within_any(path, confined_.caseless_directories());
  const auto add = [&](const std::string& guarded) {
    if (folds ? overlap(protocol::folded(path), protocol::folded(guarded)) : overlap(path, guarded))
      found.push_back(guarded);
  };
  for (const PathRule& guard : confined_.read_only_paths()) add(guard.path);
  for (const std::string& hidden : confined_.hidden_paths()) add(hidden);
  return found;
}

bool GitReview::has_only_gits_guards(const std::string& path) const {
  const std::vector<std::string> guards = guards_touching(path);
  // A path that is listed twice is also hidden, or cordon's own.
  return std::set(guards.begin(), guards.end()).size() == guards.size() &&
         std::ranges::all_of(guards, [&](const std::string& guarded) {
           return layout_.control_paths.contains(guarded) &&
                  !base::contains(confined_.policy().guards.protect, guarded);
         });
}

bool GitReview::has_one_guard_of_the_policy(const std::string& path) const {
  const std::vector<std::string> guards = guards_touching(path);
  return guards.size() == 1 && !layout_.control_paths.contains(guards[0]) &&
         std::ranges::count(confined_.policy().guards.protect, guards[0]) == 1;
}

bool GitReview::is_released(const std::string& path) const {
  return has_only_gits_guards(path) &&
         std::ranges::all_of(guards_touching(path),
                             [&](const std::string& each) { return released_.contains(each); });
}

protocol::Answer GitReview::refuse(std::string note) {
  if (notes_.size() < max_review_notes) base::add_once(notes_, std::move(note));
  return {};
}

bool is_running(const protocol::Question& question, std::string_view command, std::string_view verb) {
  const auto is_pair = [&](const std::string& first, const std::string& second) {
    return first == command && second == verb;
  };
  return std::ranges::adjacent_find(question.arguments, is_pair) != question.arguments.end();
}

}  // namespace cordon::sandbox
