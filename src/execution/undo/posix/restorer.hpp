#pragma once

#include "execution/undo/posix/draft.hpp"
#include "execution/undo/posix/tree_editor.hpp"
#include "execution/undo/summary.hpp"

namespace cordon::undo {

/// The operations that turn the disk into a draft.
class Restorer {
 public:
  /// `scope` says where it may write.
  Restorer(const Draft& draft, const journal::Header& scope);

  struct Operation {
    enum class Kind { open_up, remove, move, link, link_kept, make, overwrite, set_metadata };

    Kind kind;
    std::string path;
    const Node* node;
    /// Where a move or a link starts.
    std::string from;
  };
  [[nodiscard]] const std::vector<Operation>& operations() const { return operations_; }
  [[nodiscard]] const ChangeList& changes() const { return changes_; }

  /// Fails if the tree's disk, or the store's, has too little room.
  [[nodiscard]] Result<> check_room(const std::string& store) const;
  /// After a failure the tree is halfway. Adds to `not_restored` the metadata that could not be set.
  [[nodiscard]] Result<> apply(TreeEditor& editor, std::vector<std::string>& not_restored) const;
  /// Afterwards: the tree has those files again, and no command may reach into the store through them.
  void drop_used_links() const;

 private:
  struct Fate {
    unsigned lost_names = 0;
    unsigned arrivals = 0;
    /// A name that it keeps, as that is to be.
    std::string kept_name;
    std::string parked_at;
    std::string first_name;
    std::string placed_at;
    bool has_work = false;
    bool is_opened = false;
    bool is_finished = false;
  };

  bool survey(const Node& directory, const std::string& path);
  void clear(const Node& directory, const std::string& path, const std::string& steady);
  void fill(const Node& directory, const std::string& path);
  void place(const Node& node, const std::string& path);
  void finish(const Node& directory, const std::string& path);
  void add(Operation::Kind kind, std::string path, const Node& node, std::string from = {});

  const journal::Header& scope_;
  std::map<const Node*, Fate> fates_;
  std::vector<Operation> operations_;
  ChangeList changes_;
};

}  // namespace cordon::undo
