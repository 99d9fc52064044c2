#pragma once

#include <sys/stat.h>

#include <atomic>
#include <list>
#include <map>
#include <mutex>

#include "launcher/journal/posix/recorder.hpp"
#include "launcher/linux/kernel.hpp"
#include "launcher/linux/watch/agent_commands.hpp"
#include "launcher/linux/watch/decode.hpp"
#include "launcher/linux/watch/refusal_log.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::launcher {

/// Opened before the view is built, since inside it the store is read-only and on another mount.
struct UndoHandles {
  int store = -1;
  int root = -1;
};

/// Where a call's names lead. Empty: nowhere that it could change.
struct CallPaths {
  std::string target;
  std::string source;
  /// When the watch saw that nothing has the name `target`, or 0.
  std::int64_t free_at = 0;
};

struct CallIdentity {
  pid_t thread = 0;
  int syscall_number = -1;
  std::uint64_t request_id = 0;
};

/// Saves what calls are about to change, for undo, each in the step of the command that makes it.
/// Thread-safe, and must last until the process ends.
class Saver {
 public:
  Saver(const protocol::Plan& plan, UndoHandles handles, Reporter report);

  [[nodiscard]] bool covers(const CallPaths& paths) const;
  /// Needs the keeper's own credentials. A call that is made for the command can come here several times.
  void before(const Call& call, const CallPaths& paths, const CallIdentity& identity);
  /// True if an agent's command begins with it.
  bool note_start(pid_t process, const Start& start);
  /// From now on, saves what changes in these too.
  void cover(const std::vector<std::string>& roots);
  void note_gap(pid_t thread, const std::string& reason);
  /// What is saved of a deleted file may be that very file.
  void note_change_of_deleted(pid_t thread, const struct stat& file);
  /// Brings the steps up to date, for a host that is about to report them.
  void leave_running();
  void finish();

 private:
  struct Step {
    Step(KnownCommandPointer command, journal::StepSetup setup, journal::CloseCounter& closes)
        : command(std::move(command)), recorder(std::move(setup), &closes) {}

    /// Null if the whole call is one step.
    KnownCommandPointer command;
    journal::Recorder recorder;
    bool is_reported = false;
    /// A process of its command, whose end is worth a look.
    Descriptor process;
  };

  [[nodiscard]] Step& step_of(pid_t thread);
  void note_progress(Step& step);
  void wake_by(std::int64_t time);

  [[noreturn]] void look_after_steps();
  [[nodiscard]] bool is_over(Step& step);
  void end(Step& step);

  const bool is_on_;
  const Reporter report_;
  const journal::Header covered_;
  std::atomic<bool> covers_more_ = false;

  /// Taken before `mutex_`. A look holds a lease for a moment, which would fail an open with O_NONBLOCK.
  std::mutex looking_;
  std::timed_mutex mutex_;
  journal::StepSetup setup_;
  std::optional<AgentCommands> commands_;
  journal::CloseCounter closes_;
  /// Only the thread that looks after them takes one out.
  std::list<Step> steps_;
  const Step* last_step_ = nullptr;
  /// Each thread's, with the id of its request.
  std::map<pid_t, std::pair<std::uint64_t, std::shared_ptr<journal::PendingCall>>> latest_calls_;
  unsigned calls_ = 0;
  bool is_finished_ = false;
  /// Wakes that thread, if it would otherwise sleep past `wakes_at_`.
  Descriptor alarm_;
  std::int64_t wakes_at_ = INT64_MAX;
};

}  // namespace cordon::launcher
