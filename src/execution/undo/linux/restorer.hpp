#pragma once

#include <map>

#include "execution/undo/linux/tree_editor.hpp"

namespace cordon::undo {

/// Turns what one step left into what it found. Call `survey`, and then `apply` or `give_up`.
class Restorer {
 public:
  /// `uses_up_links`: the step's kept links will be dropped afterwards, so the tree may have those very
  /// files.
  Restorer(const StoredStep& step, std::vector<Entry> entries, TreeEditor& editor, bool uses_up_links);

  /// The paths that have changed since the step.
  [[nodiscard]] Result<std::vector<std::string>> survey();
  void give_up();
  /// Overwrites those too. After a failure the tree is halfway.
  [[nodiscard]] Result<> apply();

  [[nodiscard]] const std::vector<std::string>& not_restored() const { return not_restored_; }
  /// It changed a file that has a name which the step does not know, so that cannot be taken back in turn.
  [[nodiscard]] bool has_changed_unknown_names() const { return has_changed_unknown_names_; }

 private:
  struct Item {
    Entry entry;
    /// What is at `entry.is`.
    FileState now;
    bool is_as_left = false;
    /// What is there can stand for `entry.object_after`.
    bool is_reusable = false;
    /// What is there stays there.
    bool stays = false;
    /// And needs nothing done to it.
    bool is_done = false;
    /// The item whose present holder moves to this one.
    Item* source = nullptr;
    bool is_source = false;
    std::string parked_at;
  };

  [[nodiscard]] Result<> inspect(Item& item);
  [[nodiscard]] Result<> find_strangers(const Item& item);
  [[nodiscard]] FileState kept_link(const Entry& entry) const;
  void match_moves();
  [[nodiscard]] Result<std::string> parking_place(const std::string& path) const;
  [[nodiscard]] Result<> clear();
  [[nodiscard]] Result<> put_back_reused(Item& item);
  [[nodiscard]] Result<> make_again(Item& item);
  [[nodiscard]] Result<> make_file_again(const Entry& entry);
  [[nodiscard]] Result<> copy_back(const Entry& entry);
  [[nodiscard]] Result<Descriptor> open_kept(const Entry& entry) const;
  void finish_directory(const Item& item);
  void note(const Result<>& done);

  Descriptor kept_;
  TreeEditor& editor_;
  bool uses_up_links_;
  std::vector<Item> items_;
  /// In these orders a directory comes before what is in it.
  std::map<std::string, Item*> by_old_path_;
  std::map<std::string, Item*> by_new_path_;
  /// The contents of these objects are in the store.
  std::map<std::uint64_t, bool> is_kept_;
  /// Where each object that is not a directory has been put back.
  std::map<std::uint64_t, std::string> placed_;
  /// Directories that their owner could not have worked in.
  std::vector<const Item*> opened_up_;
  std::vector<std::string> conflicts_;
  std::vector<std::string> not_restored_;
  bool has_changed_unknown_names_ = false;
};

}  // namespace cordon::undo
