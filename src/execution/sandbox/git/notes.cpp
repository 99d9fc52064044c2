#include "execution/sandbox/git/notes.hpp"

#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/git/explanation.hpp"
#include "policy/git/secrets.hpp"

namespace cordon::sandbox {
namespace {

namespace git = policy::git;

/// Each takes a search for repositories.
constexpr std::size_t max_examined_suggestions = 20;

bool is_in_git_directory(const git::Layout& layout, const std::string& path) {
  return base::name_of(path) == ".git" ||
         std::ranges::any_of(layout.repositories, [&](const git::KnownRepository& repository) {
           return base::is_within(path, repository.directory);
         });
}

void explain_lifting(const ConfinedPolicy& confined, SandboxFacts& facts) {
  const git::Layout& layout = confined.git_layout();
  for (const auto& [path, role] : layout.lifted) facts.notes.push_back(git::describe_lifting(path, role));
  std::size_t examined = 0;
  for (const std::string& path : facts.suggested.write) {
    std::optional<git::Role> role;
    if (const auto known = layout.control_paths.find(path); known != layout.control_paths.end()) {
      role = known->second;
    } else if (++examined <= max_examined_suggestions) {
      role = git::role_if_granted(path, confined.policy());
    }
    if (!role) continue;
    facts.notes.push_back(
        base::concat("a grant of ", base::quote(path), " would lift its protection: ", git::describe(*role)));
  }
}

/// Git goes on with a switch, a merge or a reset when it cannot update a file, and may exit with 0.
void explain_stale_files(const ConfinedPolicy& confined, SandboxFacts& facts) {
  const git::Layout& layout = confined.git_layout();
  for (const Denial& denial : facts.denials) {
    if (denial.program != "git" || denial.rule != rules::protect || denial.benign ||
        denial.operation == "rename" || denial.path.ends_with(".lock") ||
        is_in_git_directory(layout, denial.path)) {
      continue;
    }
    const std::string guarded = confined.may_write(denial.path).by.path;
    if (!layout.control_paths.contains(guarded) && !base::contains(confined.policy().guards.protect, guarded))
      continue;
    const std::string word = base::shell_word(guarded);
    facts.notes.push_back(base::concat(
        "git could not update the protected ", base::quote(denial.path),
        ", so a switch or other checkout is incomplete, whatever its exit status. To finish, run `git "
        "restore ",
        word,
        "` with that path granted, and delete the old files there that `git status` lists as untracked"));
    return;
  }
}

/// The same happens to the files beside a workspace that is a subdirectory.
void explain_files_outside(const git::Layout& layout, SandboxFacts& facts) {
  const auto stale = std::ranges::find_if(facts.denials, [&](const Denial& denial) {
    return denial.program == "git" && denial.rule == rules::mode && !denial.benign &&
           denial.operation != "rename" && base::is_within(denial.path, layout.opening.work_tree);
  });
  if (layout.opening.reason != git::Opening::Reason::tracked_subdirectory || stale == facts.denials.end())
    return;
  facts.notes.push_back(base::concat(
      "git could not update ", base::quote(stale->path),
      ", which is outside the workspace, so a switch or other checkout is incomplete, whatever its exit "
      "status. To "
      "finish, grant the refused paths, run `git restore` on them, and delete those that it does not know"));
}

void explain_kept_submodule(const git::Layout& layout, SandboxFacts& facts) {
  for (const Denial& denial : facts.denials) {
    if (denial.program != "git" || denial.rule != rules::protect || denial.operation != "unlink" ||
        base::name_of(denial.path) != ".git") {
      continue;
    }
    const std::string place = base::parent_of(denial.path);
    const bool is_submodule = std::ranges::any_of(layout.repositories, [&](const git::KnownRepository& each) {
      return each.work_trees.contains(place) && each.directory.contains("/modules/");
    });
    if (!is_submodule) continue;
    facts.notes.push_back(base::concat("the submodule ", base::quote(place),
                                       " cannot be removed in the sandbox. Git may have deleted some of its "
                                       "files; `git restore .` in there brings the tracked ones back"));
    return;
  }
}

void explain_closed_repository(const git::Opening& opening, SandboxFacts& facts) {
  const bool was_needed = std::ranges::any_of(facts.denials, [&](const Denial& denial) {
    return !denial.benign && base::is_within(denial.path, opening.directory);
  });
  if (was_needed && !opening.is_open()) facts.notes.push_back(git::describe(opening));
}

}  // namespace

void explain_git(const ConfinedPolicy& confined, SandboxFacts& facts) {
  explain_stale_files(confined, facts);
  explain_files_outside(confined.git_layout(), facts);
  explain_kept_submodule(confined.git_layout(), facts);
  explain_closed_repository(confined.git_layout().opening, facts);
  explain_lifting(confined, facts);
  if (const auto tracked = git::readable_through_git(confined, confined.hidden_paths()); !tracked.empty())
    facts.notes.push_back(git::describe_tracked(tracked));
}

}  // namespace cordon::sandbox
