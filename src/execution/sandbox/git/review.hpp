#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "cordon/confined_policy.hpp"
#include "execution/sandbox/git/changed_files.hpp"
#include "execution/sandbox/git/hook_managers.hpp"
#include "execution/sandbox/git/known_versions.hpp"
#include "execution/sandbox/git/repository_record.hpp"
#include "launcher/protocol/messages.hpp"
#include "policy/git/layout.hpp"

namespace cordon::sandbox {

/// Decides, for one command, which calls on git's protected paths are harmless. A caller's arguments only
/// tell what it is about to do: it can claim any, so nothing that they allow may give more than a worktree
/// of its own making would, or than `HookManagers` says.
class GitReview {
 public:
  /// Whether a path has been granted since the launch.
  using IsGranted = std::function<bool(const std::string&)>;

  explicit GitReview(ConfinedPolicy confined);

  /// Has the launcher put its questions.
  void prepare(protocol::Plan& plan) const;
  /// Never waits for a person. For one thread at a time.
  [[nodiscard]] protocol::Answer answer(const protocol::Question& question, const IsGranted& is_granted);
  /// For a held write. May take long, and may run beside `answer`, on one other thread.
  [[nodiscard]] bool is_harmless(const protocol::Question& held, const std::stop_token& stop);
  void note_ending(bool has_kept_processes) { record_.end(has_kept_processes); }
  /// The protected files that may have been written.
  [[nodiscard]] std::vector<std::string> opened_files() const;
  /// Names what is different now. If processes run on, they may still have a hook open.
  [[nodiscard]] std::vector<std::string> notes_on_changes(bool has_kept_processes) const;
  /// Why calls were refused, what state that left, and how to go on.
  [[nodiscard]] std::vector<std::string> notes(const std::vector<protocol::Refusal>& refusals) const;
  /// Whether one entry of `Guards::protect` is all that guards `path`.
  [[nodiscard]] bool has_one_guard_of_the_policy(const std::string& path) const;

 private:
  using Answer = protocol::Answer;
  using Question = protocol::Question;

  struct Worktree {
    std::string record;
    std::string pointer;
    /// Where it was at launch, and so where the guards name it.
    std::string origin;
    std::string location;
    bool is_locked = false;
  };

  /// A worktree that commands cannot write.
  struct StateOwner {
    /// Empty if there is none, or it is not known.
    std::string tree;
    /// A path that lasts as long as it does.
    std::string anchor;
    /// Where the branches are.
    std::string repository;
  };

  [[nodiscard]] std::optional<Answer> review_hook(const Question& question);

  // In review_checkouts.cpp.
  [[nodiscard]] std::optional<Answer> review_checkout(const Question& question) const;
  /// Absent unless git may check the path out in spite of its guards.
  [[nodiscard]] std::optional<CheckedOutFile> as_checked_out(const std::string& path) const;

  // In review_config.cpp.
  [[nodiscard]] Answer review_config(const Question& question);
  [[nodiscard]] const policy::git::KnownRepository* repository_configured_by(const std::string& path) const;
  [[nodiscard]] bool is_exposed(const policy::git::KnownRepository& repository, const std::string& url) const;

  // In review_worktree_state.cpp.
  void add_state_of_others(const policy::git::KnownRepository& repository);
  void guard_state_of_others(protocol::Plan& plan) const;
  /// Null unless `path` is such a file, of a worktree that is still there.
  [[nodiscard]] const StateOwner* owner_of(const std::string& path) const;
  [[nodiscard]] std::optional<Answer> review_state(const Question& question, const IsGranted& is_granted);
  [[nodiscard]] static bool is_branch_gone(const std::string& head, const std::string& repository);

  // In review_worktrees.cpp.
  [[nodiscard]] static bool is_missing(const std::string& path);
  [[nodiscard]] Answer review_removal(const Question& question);
  [[nodiscard]] Answer review_removal_in_record(const Question& question, const Worktree& tree);
  [[nodiscard]] Answer review_removal_in_tree(const Question& question, const Worktree& tree);
  [[nodiscard]] Answer review_move(const Question& question);
  [[nodiscard]] bool is_disposable(const Worktree& tree) const;
  [[nodiscard]] bool concerns_only_other_worktrees(const std::string& path) const;

  /// The guarded paths at, above and below `path`.
  [[nodiscard]] std::vector<std::string> guards_touching(const std::string& path) const;
  /// Whether none of them is the user's or cordon's own.
  [[nodiscard]] bool has_only_gits_guards(const std::string& path) const;
  /// Whether all of them belonged to a worktree that is gone.
  [[nodiscard]] bool is_released(const std::string& path) const;
  Answer refuse(std::string note);

  ConfinedPolicy confined_;
  const policy::git::Layout& layout_;
  std::vector<Worktree> worktrees_;
  /// By the files that hold its HEAD and its index.
  std::map<std::string, StateOwner> state_of_others_;
  std::set<std::string> released_;
  /// By config file.
  std::map<std::string, std::set<std::string>> added_remotes_;
  /// Config files for which each change so far was found harmless.
  std::map<std::string, bool> was_harmless_;
  std::vector<std::string> notes_;
  RepositoryRecord record_;
  const HookManagers managers_{confined_, record_};
  ChangedFiles hooks_;
  std::set<std::string> new_hooks_paths_;

  // Only `is_harmless` changes these.
  RemoteTips remote_tips_;
  ChangedFiles checked_out_;
};

/// By the path of its HEAD, each worktree for which only the review guards that. Granting the tree lifts it.
[[nodiscard]] std::map<std::string, std::string> worktrees_by_head(const ConfinedPolicy& confined);

/// What lifts a refusal at `path` that kept another worktree's HEAD or index. Empty for any other.
[[nodiscard]] std::string grant_for_worktree_state(const ConfinedPolicy& confined, const std::string& path);

/// Whether this is the second question about a call that was answered with `is_held`.
[[nodiscard]] bool is_held_write(const protocol::Question& question);

/// Whether the caller's arguments hold `command` and, right after it, `verb`.
[[nodiscard]] bool is_running(const protocol::Question& question, std::string_view command,
                              std::string_view verb);

}  // namespace cordon::sandbox
