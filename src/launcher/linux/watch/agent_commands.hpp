#pragma once

#include <poll.h>
#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "launcher/linux/watch/refusal_log.hpp"

namespace cordon::launcher {

struct KnownCommand {
  /// Empty for the agent itself.
  std::vector<std::string> words;
  std::uint64_t prompt = 0;
  std::string prompt_text;
  /// 0 for one that is known only as a shell which the agent started, and may hold others.
  pid_t leader = 0;
  std::uint64_t number = 0;
};
using KnownCommandPointer = std::shared_ptr<const KnownCommand>;

/// Tells whose each process is. A command begins where the agent starts a session, a process group or a
/// `sh -c`, and has all that descends from there.
class AgentCommands {
 public:
  explicit AgentCommands(Reporter report) : report_(std::move(report)) {}

  /// For a process that is about to start a program.
  void note_start(pid_t process, const std::vector<std::string>& arguments);
  void mark_prompt(std::string text);
  [[nodiscard]] KnownCommandPointer command_of(pid_t thread);
  /// What the agent itself does from one command or prompt to the next.
  [[nodiscard]] const KnownCommandPointer& own() const { return own_; }
  /// Reports the commands whose first processes have ended, and gives what to poll for the others.
  std::vector<pollfd> report_endings();
  /// 0 if it has none left.
  [[nodiscard]] pid_t live_process_of(const KnownCommandPointer& command);

 private:
  /// Null for the agent's own.
  [[nodiscard]] KnownCommandPointer classify(pid_t thread, const std::vector<std::string>* arguments);
  [[nodiscard]] KnownCommandPointer begin_command(std::vector<std::string> words, pid_t leader,
                                                  pid_t process);

  struct Member {
    /// Tells it from a later process with the same id.
    std::uint64_t start_time = 0;
    KnownCommandPointer command;
    std::int64_t seen = 0;
  };

  struct Running {
    std::uint64_t number = 0;
    pid_t process = 0;
    base::Descriptor handle;
  };

  Reporter report_;
  std::uint64_t commands_ = 0;
  std::vector<Running> running_;
  KnownCommandPointer own_ = std::make_shared<KnownCommand>();
  std::map<pid_t, Member> members_;
};

}  // namespace cordon::launcher
