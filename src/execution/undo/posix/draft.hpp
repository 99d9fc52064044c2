#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "execution/undo/posix/stored_step.hpp"

namespace cordon::undo {

/// A later edit that is to be merged into the older version that takes its file's place.
struct LaterEdit {
  /// Files with the contents as the step left them, and as they became.
  std::string base;
  std::string edited;
  /// Where the edited file is now.
  std::string path;
  std::uint64_t step = 0;
};

struct Node;

/// A name in a directory. Either holder may be null.
struct Slot {
  Node* was = nullptr;
  Node* is = nullptr;
  /// Of a file that has been taken from here, for whichever comes back in its place.
  std::optional<LaterEdit> later_edit;

  /// Whether it gets another holder, or other contents.
  [[nodiscard]] bool is_altered() const;
};

/// A file, directory or link: as it is on the disk, and as it is to become.
struct Node {
  /// Where it is now: in the tree, or else in the store as a kept link. Both are empty if it is to be made.
  std::string path;
  std::string kept_link;
  FileState present;

  FileState wanted;
  /// A file with the contents that it is to get. Empty if it keeps its own.
  std::string contents;
  std::uint64_t digest = 0;
  bool is_merged = false;
  /// Its present contents are known to be a step's, or are kept as a later edit.
  bool is_accounted_for = false;
  std::optional<LaterEdit> later_edit;
  /// When the earliest change began to whose start its contents have been taken back.
  std::int64_t rewound_to = INT64_MAX;

  /// For a directory.
  std::map<std::string, Slot> names;
  std::optional<bool> ignores_case;
  /// Case is ignored, and it could be listed.
  bool has_spellings = false;
  /// If so, the names in `names` or on the disk, by their lower case. At most one of each has a holder.
  std::map<std::string, std::vector<std::string>> spellings;
  bool is_listed = false;
  bool has_old_time = false;
  /// A step made it, so it goes if nothing is left in it.
  bool should_go = false;
  /// Somebody has removed it, and it is here only for what comes back into it.
  bool is_stand_in = false;

  [[nodiscard]] bool exists_already() const { return !path.empty() || !kept_link.empty(); }
  /// A file that has its contents as they are to become.
  [[nodiscard]] const std::string& file() const {
    return !contents.empty() ? contents : !path.empty() ? path : kept_link;
  }
};

/// The tree as a restore would leave it. It reads from the disk what is asked for, and changes nothing there.
class Draft {
 public:
  Draft();

  [[nodiscard]] Node& root() { return nodes_.front(); }
  [[nodiscard]] const Node& root() const { return nodes_.front(); }
  /// Null if something above is no directory, or is absent and `makes_way` is not set.
  [[nodiscard]] Slot* slot(const std::string& path, bool makes_way = false);
  [[nodiscard]] Node* find(const std::string& path);
  /// Whether its directory ignores case, and has had the name in another case too.
  [[nodiscard]] bool has_other_spelling(const std::string& path);
  /// Reads all its names.
  void list(Node& directory);

  [[nodiscard]] Node& make(FileState wanted);
  /// The one node of this file in the store, which the tree may have too. Null if it is gone.
  [[nodiscard]] Node* kept_link(const std::string& path);
  /// The node that stands for what was once so, if one is known to.
  [[nodiscard]] Node* known_as(const FileState& state) const;
  void know_as(const FileState& state, Node& node);
  void read_attributes(Node& node);

  /// The first path that could not be looked at.
  [[nodiscard]] const Result<>& status() const { return status_; }

 private:
  [[nodiscard]] Slot& slot_in(Node& directory, const std::string& name);
  /// The one that a lookup of `name` leads to.
  [[nodiscard]] Slot& look_up(Node& directory, const std::string& name, bool above_ignores_case);
  [[nodiscard]] std::optional<std::vector<std::string>> names_on_disk(const Node& directory) const;
  void read_spellings(Node& directory);
  [[nodiscard]] Node& node_for(const FileState& found);

  Descriptor root_ = journal::open_root();
  std::deque<Node> nodes_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Node*> files_;
  std::map<Identity, Node*> identities_;
  Result<> status_;
};

}  // namespace cordon::undo
