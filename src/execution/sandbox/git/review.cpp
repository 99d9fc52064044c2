#include "execution/sandbox/git/review.hpp"

#include <array>

#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::sandbox {
namespace {

constexpr std::size_t max_review_notes = 8;

}  // namespace

GitReview::GitReview(ConfinedPolicy confined)
    : confined_(std::move(confined)), layout_(confined_.git_layout()) {
  for (const policy::git::KnownRepository& repository : layout_.repositories) {
    for (const auto& [record, pointer, is_locked] : repository.linked) {
      const std::string place = base::name_of(pointer) == ".git" ? base::parent_of(pointer) : "";
      worktrees_.push_back({record, pointer, place, place, is_locked});
    }
  }
}

void GitReview::prepare(protocol::Plan& plan) const {
  plan.watch.ask_about_protected = true;
  for (const Worktree& tree : worktrees_) {
    if (!is_disposable(tree) && confined_.may_write(tree.record).allowed)
      plan.watch.ask_before_removing.push_back(tree.record);
  }
}

protocol::Answer GitReview::answer(const Question& question) {
  using protocol::Operation;
  Answer answer;
  if (const std::string manager = manager_of_installed_hook(question); !manager.empty()) {
    const std::string hooks = confined_.may_write(question.refusal.path).by.path;
    answer =
        refuse(base::concat(manager, " has installed its hooks in ", base::quote(hooks),
                            " before, and they were left as they are; to update them, grant that directory"));
    answer.is_skipped = true;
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
  return answer;
}

// They write the same hooks again at each install of a project's packages, in place, and fail if they cannot.
std::string GitReview::manager_of_installed_hook(const Question& question) const {
  constexpr std::array managers{"husky", "pre-commit"};
  const protocol::Refusal& refusal = question.refusal;
  const std::vector<std::string>& words = question.arguments;
  // The first word is the interpreter.
  const std::string_view program = words.size() > 1 ? base::name_of(words[1]) : "";
  if (!base::contains(managers, program) || (program == "pre-commit" && !base::contains(words, "install")) ||
      !base::contains(std::array{"write", "unlink", "chmod"}, refusal.operation) ||
      base::kind_of(refusal.path) != base::FileKind::regular || !has_only_gits_guards(refusal.path))
    return "";
  const auto guard = layout_.control_paths.find(confined_.may_write(refusal.path).by.path);
  const bool is_hook = guard != layout_.control_paths.end() && guard->second == policy::git::Role::hooks;
  return is_hook ? std::string(program) : "";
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
  const auto add = [&](const std::string& guarded) {
    if (base::is_within(path, guarded) || base::is_within(guarded, path)) found.push_back(guarded);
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
  if (notes_.size() < max_review_notes && !base::contains(notes_, note)) notes_.push_back(std::move(note));
  return {};
}

bool is_running(const protocol::Question& question, std::string_view command, std::string_view verb) {
  const auto is_pair = [&](const std::string& first, const std::string& second) {
    return first == command && second == verb;
  };
  return std::ranges::adjacent_find(question.arguments, is_pair) != question.arguments.end();
}

}  // namespace cordon::sandbox
