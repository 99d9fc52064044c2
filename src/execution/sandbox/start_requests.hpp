#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "cordon/command.hpp"
#include "launcher/protocol/messages.hpp"
#include "launcher/protocol/plan.hpp"
#include "policy/commands/rules.hpp"

namespace cordon::sandbox {

/// Applies the rules on commands to the programs that one command starts. Thread-safe.
class StartRequests {
 public:
  using Ruling = policy::commands::Ruling;

  /// The hidden subcommand that judges for a host that has gone.
  static constexpr std::string_view stand_in_command = "judge-start";

  /// Null if no rule could ask or refuse. Without `ask`, the answer to every question is no.
  [[nodiscard]] static Result<std::shared_ptr<StartRequests>> make(const Guards& guards, WaitingHandler ask);
  StartRequests(policy::commands::Rules rules, WaitingHandler ask)
      : rules_(std::move(rules)), ask_(std::move(ask)) {}

  /// Call it once the plan says whether processes are kept running.
  void prepare(const Guards& guards, protocol::Plan& plan) const;

  [[nodiscard]] Ruling judge(const protocol::ProgramStart& start) const {
    return rules_.judge(start.path, start.arguments, start.directory);
  }
  /// Never waits. Absent if someone has to be asked.
  [[nodiscard]] std::optional<protocol::Answer> decide_at_once(const protocol::ProgramStart& start,
                                                               const Ruling& ruling);
  /// A start with no lineage is the first, from which all others descend.
  [[nodiscard]] protocol::Answer decide(const protocol::ProgramStart& start, const Ruling& ruling,
                                        const std::stop_token& stop);

  void add_to(SandboxFacts& facts) const;

 private:
  struct Decided {
    /// 0 for the first start.
    std::uint64_t process = 0;
    Ruling ruling;
    bool is_allowed = false;
    std::string directory;
    std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
  };

  [[nodiscard]] protocol::Answer conclude(const protocol::ProgramStart& start, const Ruling& ruling,
                                          bool is_allowed);
  /// Whether this command keeps being tried, although it was refused twice.
  [[nodiscard]] bool is_insisted_on(const protocol::ProgramStart& start, const Ruling& ruling) const;

  const policy::commands::Rules rules_;
  const WaitingHandler ask_;

  mutable std::mutex mutex_;
  std::deque<Decided> decided_;
  std::vector<AllowedCommand> allowed_;
  std::uint64_t allowed_omitted_ = 0;
};

}  // namespace cordon::sandbox
