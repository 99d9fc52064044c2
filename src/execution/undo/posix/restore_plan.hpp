#pragma once

#include "cordon/confined_policy.hpp"
#include "execution/undo/posix/findings.hpp"
#include "execution/undo/posix/history.hpp"
#include "execution/undo/posix/restorer.hpp"
#include "execution/undo/posix/scratch_git.hpp"
#include "execution/undo/posix/selection.hpp"
#include "execution/undo/posix/tree_search.hpp"

namespace cordon::undo {

/// All that taking back some steps would do, worked out in memory. Call `add`, then `make`, then the rest.
class RestorePlan {
 public:
  explicit RestorePlan(History& history) : history_(history) {}

  /// Newest first. See `keep_only` for the paths.
  [[nodiscard]] Result<> add(const std::vector<const StoredStep*>& steps,
                             const std::vector<std::string>& paths, const std::vector<std::string>& except);
  [[nodiscard]] const std::vector<Subject>& subjects() const { return subjects_; }
  [[nodiscard]] bool meets_open_files() const { return !still_open_.empty(); }
  /// Where those steps could write.
  [[nodiscard]] const journal::Header& scope() const { return scope_; }

  /// Unless it is forced, it leaves build output that has been made again.
  [[nodiscard]] Result<> make(bool force);
  [[nodiscard]] bool overwrites() const { return !findings_.conflicts.empty(); }
  /// Without its steps.
  [[nodiscard]] UndoResult result(bool force, std::size_t max_paths, const std::string& workspace) const;
  [[nodiscard]] Result<> check_within(const ConfinedPolicy& limits) const;
  [[nodiscard]] Result<> check_room() const { return restorer_->check_room(history_.store()); }

  [[nodiscard]] Result<> apply(TreeEditor& editor, std::vector<std::string>& not_restored) const {
    return restorer_->apply(editor, not_restored);
  }
  void drop_used_links() const { restorer_->drop_used_links(); }

 private:
  [[nodiscard]] std::string link_to(const FileState& file);
  [[nodiscard]] bool was_restoring_at(std::int64_t time);
  void rewind();
  /// Drops the changes of ignored build output that is in conflict. If there were any, the plan must start
  /// again.
  [[nodiscard]] bool leave_rebuilt_output();
  void find_entangled();
  void drop_spanned_edits();
  void find_files_in_use();
  void name_all_in_the_way();

  History& history_;
  std::vector<Subject> subjects_;
  std::vector<Chosen> changes_;
  /// With the step that has each open.
  std::map<std::string, std::uint64_t> still_open_;
  journal::Header scope_;
  std::optional<std::map<Identity, std::string>> restores_links_;
  std::optional<ScratchGit> git_;
  TreeSearch tree_{history_.top()};
  Draft draft_;
  Findings findings_;
  std::optional<Restorer> restorer_;
};

}  // namespace cordon::undo
