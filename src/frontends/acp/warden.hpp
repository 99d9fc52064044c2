#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cordon/approval.hpp"
#include "cordon/shell.hpp"
#include "frontends/tools/workbench.hpp"

namespace cordon::acp {

/// Holds the one policy that binds the agent and every request that is served for it. Thread-safe.
class Warden {
 public:
  Warden(Config given, Session log, Policy base);

  /// The session's policy as it is now.
  [[nodiscard]] Result<CallPolicy> policy();
  /// Runs a command and logs both its ends.
  [[nodiscard]] Result<Outcome> run(const Call& call, const CallPolicy& policy, const Command& command);
  /// Asks the person to let a refused call be made again with what it lacked, and gives the policy for that.
  /// Otherwise fails with what the agent should be told.
  [[nodiscard]] Result<CallPolicy> ask_for_retry(const Call& call, const SandboxFacts& refused,
                                                 std::string why, const Asking& asking);

  const Config config;
  const Session session;
  Provider provider;
  ShellExecutor shell;

 private:
  Policy base_;
  tools::PrivateTemp temp_;
};

/// Such as "write '/etc/hosts' (rule: mode)". Inert.
[[nodiscard]] std::string describe(const Denial& denial);
/// The denial marker and the refusals, as lines.
[[nodiscard]] std::string describe_refusals(const SandboxFacts& facts);

}  // namespace cordon::acp
