#pragma once

#include <memory>

#include "launcher/journal/posix/close_counter.hpp"
#include "launcher/journal/posix/step_writer.hpp"

namespace cordon::journal {

/// A call that the watch has let go. The watch never learns its result, and only later that it has returned.
class PendingCall {
 public:
  PendingCall(int thread, int syscall_number) : thread_(thread), syscall_number_(syscall_number) {}

  /// For when its thread makes another.
  void note_return() { has_returned_ = true; }
  /// False if there is no telling, as while its thread is running.
  [[nodiscard]] bool has_returned();

 private:
  int thread_;
  int syscall_number_;
  bool has_returned_ = false;
};

/// A change that later calls may join.
struct OpenChange {
  // A pass reads these of every change, so they lie side by side.
  std::int64_t touched = 0;
  std::int64_t next_look = 0;
  int watch = -1;
  unsigned closes = 0;
  bool is_held = false;
  bool is_listed = false;
  /// It lies in a directory that the step has made, as when a tree is unpacked.
  bool is_in_new_tree = false;
  Change change;

  /// Where its name is now.
  std::string place;
  /// Its file, once that is known.
  Descriptor handle;
  std::shared_ptr<PendingCall> call;
  /// Counts the touches, so that a look which one has overtaken is thrown away.
  std::uint64_t generation = 0;
  /// The name has been seen without `before`.
  bool is_vacated = false;
  /// Its last call takes the name from the file that has it.
  bool is_leaving = false;
  /// How often calls have opened it for writing since it last ended.
  unsigned opens = 0;
  int directory_watch = -1;
  unsigned closes_before = 0;
  std::int64_t stirred = 0;
  std::uint64_t last_pass = 0;
  /// What its last call found, if it looked.
  std::optional<FileState> found;
  /// What has the name has others too, so it is not this change's alone.
  std::optional<FileState> linked;

  /// Whether the step has made what has the name.
  [[nodiscard]] bool is_own() const { return is_vacated && !linked; }
};
using OpenChangePointer = std::shared_ptr<OpenChange>;

/// The changes that a command may still be at. One ends, and records what it has left, once its last call has
/// returned and nobody has the file open for writing. Whatever happens after that is somebody else's.
class OpenChanges {
 public:
  /// Without `closes`, the recorder's own thread makes the calls, and holds nothing open.
  OpenChanges(StepWriter& step, CloseCounter* closes) : step_(step), closes_(closes) {}

  /// With `is_news`, the change is written even if the journal has it as open.
  void touch(const OpenChangePointer& open, const std::shared_ptr<PendingCall>& call, bool is_news = false);

  struct Look {
    OpenChangePointer open;
    std::uint64_t generation = 0;
    std::string place;
    std::uint64_t kept = 0;
    /// Before the look, since its call may return just after it.
    bool has_returned = false;
    bool reads_attributes = false;
    bool reads = false;
    bool was_opened = false;
    /// By the count of closes, for where the kernel gives no lease.
    std::optional<bool> is_held;
    bool wants_result = false;

    Descriptor handle;
    std::optional<FileState> state;
    int error = 0;
    std::optional<bool> has_writer = false;
    std::uint64_t digest = 0;
    bool has_result = false;
  };
  enum class Urgency { when_due, now, final };
  /// The three parts of ending changes; a pass looks at each once. `look` touches nothing but the disk, so it
  /// needs no lock.
  [[nodiscard]] std::vector<Look> due(Urgency urgency, std::uint64_t pass);
  void look(Look& at, Urgency urgency) const;
  void apply(Look& at, Urgency urgency);

  /// Ends it whatever is still to come, and says whether somebody has its file open for writing.
  bool end_now(const OpenChangePointer& open);
  void end(OpenChange& open, FileState after);
  void drop(OpenChange& open);
  /// Call this before another open is counted, or those would hide another program's close.
  void forget_closed_opens(OpenChange& open, const std::string& path) const;
  /// From now on. It needs the change's handle.
  void count_closes(OpenChange& open);
  [[nodiscard]] bool has_met_other_writer(const OpenChange& open) const;
  /// Whoever still has a file open is somebody else.
  void note_command_over() { is_command_over_ = true; }

  [[nodiscard]] const std::vector<OpenChangePointer>& all() const { return listed_; }
  /// By `current_time`. INT64_MAX if only a close can bring news.
  [[nodiscard]] std::int64_t next_look() const;

 private:
  [[nodiscard]] bool may_keep_new(const OpenChange& open);
  [[nodiscard]] Look prepare(const OpenChangePointer& open, Urgency urgency);
  void wait_for_close(OpenChange& open, Descriptor handle);
  void release(OpenChange& open);
  [[nodiscard]] unsigned closes_of(const OpenChange& open) const;

  StepWriter& step_;
  CloseCounter* closes_;
  std::vector<OpenChangePointer> listed_;
  std::uint64_t pass_ = 0;
  std::size_t next_listed_ = 0;
  std::size_t names_in_new_trees_ = 0;
  unsigned new_results_ = 0;
  bool is_command_over_ = false;
};

}  // namespace cordon::journal
