#pragma once

#include <mutex>

#include "launcher/journal/posix/open_changes.hpp"

namespace cordon::journal {

/// What a call is about to do to a path.
enum class Intent {
  /// Makes the name, and fails if it is taken.
  create,
  /// The same, for a file that it then has open for writing.
  create_file,
  /// Opens it for writing, which may make it. That covers every later write, through a mapping too.
  write,
  change_metadata,
  /// Takes the name from what has it.
  remove,
  /// Gives the name to the other half of an exchange.
  exchange,
};

/// Records one step: it saves what each call is about to change, and later what the call has left. What it
/// has saved survives this process. Paths are absolute and link-free. Not thread-safe.
class Recorder {
 public:
  /// `closes` is for calls that other processes make. It must outlive this.
  explicit Recorder(StepSetup setup, CloseCounter* closes = nullptr)
      : step_(std::move(setup)), open_(step_, closes), is_watching_(closes != nullptr) {}

  /// The call that the next changes belong to. Without one, each has returned before the next comes.
  void set_call(std::shared_ptr<PendingCall> call) { call_ = std::move(call); }
  /// Each is false if something could not be saved.
  /// With `is_free`, the caller has just seen that nothing has the name.
  bool before(const std::string& path, Intent intent, bool is_free = false);
  /// `at_target` is `remove`, `create` for a rename that replaces nothing, or `exchange`.
  bool before_rename(const std::string& from, const std::string& to, Intent at_target = Intent::remove);
  bool before_link(const std::string& from, const std::string& to);
  /// For a writer that makes the directories above a file, and then replaces it or writes it in place.
  bool before_saving(const std::string& path);

  /// Ends the changes that are over. It lets go of `lock` while it reads the disk.
  void settle(OpenChanges::Urgency urgency, std::unique_lock<std::timed_mutex>* lock = nullptr);
  /// By `current_time`: when that is next worth calling.
  [[nodiscard]] std::int64_t next_look() const;
  [[nodiscard]] bool is_settled() const;
  void finish();

  [[nodiscard]] StepWriter& step() { return step_; }
  /// Whether the step has made what is at this path.
  [[nodiscard]] bool has_made(const std::string& path) const;
  /// Whether a change of this file has yet to end.
  [[nodiscard]] bool is_changing(std::uint64_t device, std::uint64_t inode) const;

 private:
  /// A name as a call finds it.
  struct Site {
    std::string path;
    /// Seldom opened if the step has made it.
    Descriptor directory;
    FileState state;
    bool is_in_own_directory = false;
    /// The change of this name that the call may join.
    OpenChangePointer open;

    [[nodiscard]] bool is_own() const { return open && open->is_own(); }
  };

  /// A rename of something that the step has not made, which may not have happened yet.
  struct Move {
    Change change;
    std::shared_ptr<PendingCall> call;
    /// The name that it takes.
    OpenChangePointer replaced;
  };

  [[nodiscard]] auto names_below(const std::string& directory) {
    return std::pair(names_.lower_bound(directory + '/'), names_.lower_bound(directory + char{'/' + 1}));
  }
  /// Absent if the call will fail for that path. `is_saved_` says whether it was the recorder that failed.
  [[nodiscard]] std::optional<Site> visit(const std::string& path, bool is_free = false);
  [[nodiscard]] OpenChangePointer joinable(const std::string& path, const FileState& found);
  [[nodiscard]] bool is_as_left(const Change& change, const std::string& path, const FileState& found) const;
  void touch(const std::string& path, Intent intent, bool is_free = false);
  OpenChangePointer change_name(Site& site, unsigned opens = 0, bool leaves_roots = false);
  void keep_removed(Change& change, const Site& site, bool leaves_roots);
  void edit(const Site& site, Intent intent, bool is_held_by_step = false);
  void note_directory_time(const Site& site);
  [[nodiscard]] OpenChangePointer edit_of(Descriptor handle, const std::string& path, FileState found,
                                          Change::Kind kind);
  void close_name(Site& site);
  void rename(const std::string& from, const std::string& to, Intent at_target);
  void save_tree(const std::string& path);
  void expect(const std::string& path);
  void expect_tree(const std::string& from, const std::string& to);
  void confirm_moves(bool is_final = false);
  void follow(const Change& move);
  /// The two ends of each call.
  void start();
  [[nodiscard]] bool done();

  StepWriter step_;
  OpenChanges open_;
  const bool is_watching_;
  std::shared_ptr<PendingCall> call_;
  bool is_saved_ = true;
  /// By their present paths, and by their inodes.
  std::map<std::string, OpenChangePointer, std::less<>> names_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, OpenChangePointer> edits_;
  std::vector<Move> moves_;
  std::weak_ptr<OpenChange> last_made_;
  std::size_t tidy_at_ = 0;
  unsigned edits_begun_ = 0;
  std::uint64_t passes_ = 0;
};

}  // namespace cordon::journal
