#pragma once

#include <sys/types.h>

#include <optional>
#include <set>

#include "launcher/protocol/plan.hpp"

namespace cordon::launcher {

/// The leader of the command that an agent has started this thread in, or 0 for the agent's own.
[[nodiscard]] pid_t command_leader_of(pid_t thread);

/// Tells apart the commands that an agent runs, by the session or process group that it starts each in. It
/// only decides where steps are cut and how they are labelled, so a wrong answer loses nothing.
class AgentCommands {
 public:
  explicit AgentCommands(const protocol::Plan& plan)
      : own_label_(plan.undo_label), wrapper_(plan.undo_command_wrapper) {}

  /// The label of a new step, if this thread's write should start one.
  [[nodiscard]] std::optional<std::string> starts_step(pid_t thread);
  /// The next write starts a step, whoever makes it.
  void forget_current() { current_.reset(); }

 private:
  [[nodiscard]] std::string label_of(pid_t leader) const;

  const std::string own_label_;
  const std::vector<std::string> wrapper_;
  /// A command is known by its leader, and the agent itself by 0.
  std::optional<pid_t> current_;
  std::set<pid_t> seen_;
};

}  // namespace cordon::launcher
