#pragma once

#include <functional>

#include "execution/undo/posix/draft.hpp"
#include "execution/undo/posix/findings.hpp"
#include "execution/undo/posix/scratch_git.hpp"
#include "execution/undo/posix/selection.hpp"
#include "execution/undo/posix/tree_search.hpp"

namespace cordon::undo {

/// What the rest of the history knows.
struct Hindsight {
  /// A kept link that an undo gave back to the tree, and that a redo has kept again. Empty if there is none.
  std::function<std::string(const FileState&)> link_to;
  /// Whether a restore was at work at this time.
  std::function<bool(std::int64_t)> was_restoring_at;
};

/// Takes changes back in a draft, newest first.
class Rewinder {
 public:
  Rewinder(Draft& draft, ScratchGit& git, Hindsight hindsight, Findings& findings)
      : draft_(draft), git_(git), hindsight_(std::move(hindsight)), findings_(findings) {}

  /// `changes` are in the order in which they began.
  void rewind(const std::vector<Chosen>& changes, TreeSearch& tree);

 private:
  void find_other_names(const std::vector<Chosen>& changes, TreeSearch& tree);
  /// For a file that is not where the change left it, and may have been moved.
  void note_missing();
  void find_missing(TreeSearch& tree);
  void take_back_edit();
  void take_back_contents(Slot& slot);
  void take_back_metadata(Node& node);
  void take_back_name();
  /// False if the name is to stay as it is.
  [[nodiscard]] bool vacate(Slot& slot);
  [[nodiscard]] bool vacate_directory(Slot& slot);
  void take_back_move();

  [[nodiscard]] bool holds(Node& node, const FileState& state, std::uint64_t digest);
  [[nodiscard]] bool is_as_left(Node& node);
  [[nodiscard]] bool is_back(Node& node);
  /// For a file that is not as the change left it. Notes a conflict if the edit cannot be kept.
  [[nodiscard]] std::optional<LaterEdit> later_edit_of(Node& node);
  void merge_into(Node& node, const std::string& path);
  /// Null if it was not saved.
  [[nodiscard]] Node* bring_back();
  [[nodiscard]] Node* copy_back(const std::string& kept);
  void put(Slot& slot, Node& node);
  [[nodiscard]] Slot& make_way(const std::string& path);
  void discard(Slot& slot);
  /// Removes a directory that should go, if it is empty. Says whether the name is free.
  bool sweep(Slot& slot);
  void finish(Node& directory, const std::string& path);
  void conflict(const std::string& path, std::string reason);
  void conflict(const Node& node, std::string reason);
  [[nodiscard]] std::string name_of(const Node& node) const;

  Draft& draft_;
  ScratchGit& git_;
  Hindsight hindsight_;
  Findings& findings_;
  const StoredStep* step_ = nullptr;
  const Change* change_ = nullptr;
  /// Files that come back as copies, with how many names they had and where one was.
  struct Copy {
    std::uint64_t links = 0;
    std::string path;
  };
  std::map<const Node*, Copy> copies_;
  /// The files in the tree that had several names when they were changed.
  std::map<Identity, Node*> originals_;
  std::map<Identity, std::string> missing_;
};

}  // namespace cordon::undo
