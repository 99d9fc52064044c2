#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "launcher/journal/linux/recorder.hpp"
#include "launcher/linux/watch/activity.hpp"
#include "launcher/linux/watch/agent_commands.hpp"
#include "launcher/linux/watch/decode.hpp"
#include "launcher/linux/watch/refusal_log.hpp"
#include "launcher/protocol/path_rules.hpp"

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
};

/// Saves what a command's calls are about to change, for undo, and reports each step. When the command
/// pauses, the step ends, so that it can be undone while the command runs on. Thread-safe, and must last
/// until the process ends.
class Saver {
 public:
  Saver(const protocol::Plan& plan, UndoHandles handles, const protocol::PathRules& paths, Reporter report);

  [[nodiscard]] bool covers(const CallPaths& paths) const;
  /// Needs the keeper's own credentials. A call that is made for the command can come here several times.
  void before(const Call& call, const CallPaths& paths, const CallIdentity& identity);
  /// From now on, saves what changes in these too.
  void cover(const std::vector<std::string>& roots);
  void note_gap(const std::string& reason);
  /// The command has ended, so what it has left running gets steps of its own.
  void leave_running();
  void finish();

 private:
  struct Change {
    Action action;
    journal::Intent intent;
    CallPaths paths;
  };

  struct LatestCall {
    CallIdentity identity;
    std::vector<Change> changes;
  };

  static void save(journal::Recorder& recorder, const Change& change);
  void remember(const CallIdentity& identity, const Change& change);
  /// Those that the watch has let go, and that may yet take effect. Forgets the calls that cannot.
  [[nodiscard]] std::vector<Change> unfinished_changes();
  /// 0 if nothing has the name. Absent if there is no telling.
  [[nodiscard]] std::optional<std::uint64_t> inode_at(const std::string& path) const;
  void cut_at_pauses();
  [[nodiscard]] bool has_paused() const;
  /// False if the step has to go on.
  bool cut(std::string label);
  /// A recorder that has saved what may change without another call that the watch sees.
  [[nodiscard]] std::optional<journal::Recorder> begin_next_step(const std::string& label,
                                                                 const std::vector<Change>& unfinished) const;
  [[nodiscard]] std::vector<std::optional<std::uint64_t>> inodes_at(const std::vector<Change>& changes) const;
  void finish_step(journal::Comparison compared);

  const bool is_on_;
  const protocol::PathRules& paths_;
  const Reporter report_;
  const journal::Header covered_;
  std::atomic<bool> covers_more_ = false;

  std::timed_mutex mutex_;
  journal::RecorderSetup setup_;
  std::optional<journal::Recorder> recorder_;
  bool has_timer_ = false;
  std::string later_label_ = covered_.label + " (continued)";
  std::optional<AgentCommands> commands_;
  /// The threads whose calls this step has seen, and how many of those came since the timer last looked.
  std::set<pid_t> writers_;
  std::uint64_t recent_calls_ = 0;
  int quiet_rounds_ = 0;
  /// Each thread's latest call, which the kernel may not have made yet when a step is cut.
  std::map<pid_t, LatestCall> latest_calls_;
};

}  // namespace cordon::launcher
