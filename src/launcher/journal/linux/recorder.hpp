#pragma once

#include <set>

#include "launcher/journal/linux/comparison.hpp"
#include "launcher/journal/linux/disk.hpp"
#include "launcher/journal/linux/originals.hpp"

namespace cordon::journal {

/// What a call is about to do to a path.
enum class Intent {
  /// Makes the name, and fails if it is taken.
  create,
  /// Opens it for writing, which may make it. That covers every later write, through a mapping too.
  write,
  change_metadata,
  /// Takes the name from what has it.
  remove,
  /// Gives what has the name another one, inside the step's roots.
  link,
  move,
};

struct RecorderSetup {
  /// The store, and `/` as it is outside any sandbox: a hard link cannot cross mounts. Both are borrowed.
  int store = -1;
  int root = -1;
  Header header;
  std::uint64_t max_copy_bytes = UINT64_MAX;
  std::uint64_t max_bytes = UINT64_MAX;
  bool may_link = true;
};

struct FiledStep {
  /// 0 if nothing changed, or the step could not be stored.
  std::uint64_t number = 0;
  std::string gap;
  /// What it takes in the store.
  std::uint64_t bytes = 0;
};

/// Records one step: it saves what each call is about to change, and touches the store only at the first.
/// What it has saved survives this process. Paths are absolute and link-free. Not thread-safe.
class Recorder {
 public:
  explicit Recorder(RecorderSetup setup);

  /// Each is false if something could not be saved.
  bool before(const std::string& path, Intent intent);
  /// `at_target` is `remove`, `create` for a rename that replaces nothing, or `move` for an exchange.
  bool before_rename(const std::string& from, const std::string& to, Intent at_target = Intent::remove);
  bool before_link(const std::string& from, const std::string& to);
  /// For a path that nothing could change until now.
  void add_root(std::string root);
  void note_gap(const std::string& reason);
  /// See `overlap_name`.
  void note_overlap(const std::set<std::string>& paths) const;
  void relabel(std::string label) { setup_.header.label = std::move(label); }

  [[nodiscard]] const Header& header() const { return setup_.header; }
  [[nodiscard]] bool has_begun() const { return static_cast<bool>(directory_); }
  /// Sure to be the step's own, so that there is nothing to save.
  [[nodiscard]] bool is_new(std::string_view path) const;
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  /// The last reason for a false result.
  [[nodiscard]] const std::string& failure() const { return failure_; }

  enum class Ending { usual, keep_even_if_empty, interrupted };
  /// Compares what was saved with what is there now, and gives the step its number.
  [[nodiscard]] FiledStep finish(Ending ending = Ending::usual);
  /// The two halves of that, for a caller who may have to look again.
  [[nodiscard]] Comparison compare_with_disk();
  [[nodiscard]] FiledStep finish(Comparison compared, Ending ending = Ending::usual);
  /// In place of finishing, if nothing has changed.
  void discard();

  /// Does that for every step whose recorder has died.
  static void finish_abandoned(int store);

 private:
  [[nodiscard]] bool begin();
  [[nodiscard]] bool adopt(const std::string& name);
  [[nodiscard]] bool touch(const std::string& path, Intent intent);
  [[nodiscard]] bool save_tree(const std::string& path);
  [[nodiscard]] bool save_source(const std::string& from, const std::string& to);
  /// Null for a new directory; absent, with errno set, if there is no telling.
  [[nodiscard]] std::optional<Original*> directory_at(const std::string& path, int directory);
  [[nodiscard]] Original* meet(Original* parent, const std::string& name, const FileState& found);
  [[nodiscard]] bool save(Original& original, int directory, const std::string& name, const FileState& found,
                          Intent intent);
  void keep_link(Original& original, int directory, const std::string& name);
  void keep_copy(Original& original, int directory, const std::string& name);
  [[nodiscard]] bool has_room_for(Original& original);
  [[nodiscard]] bool flush();
  bool fail_to(std::string_view action, std::string_view path);
  [[nodiscard]] std::uint64_t file_step(std::vector<Entry>& entries);

  RecorderSetup setup_;
  std::string name_;
  Descriptor directory_;
  Descriptor journal_;
  std::string unwritten_;
  bool is_journal_broken_ = false;
  std::string failure_;
  Originals originals_;
  std::uint64_t bytes_ = 0;
  /// Everything at and below these is the step's own, until an original is moved or linked.
  std::set<std::string, std::less<>> new_paths_;
  bool originals_have_new_names_ = false;
  /// For an abandoned step: anything changed after this may not be its work.
  std::int64_t sure_until_ = INT64_MAX;
};

}  // namespace cordon::journal
