#pragma once

#include <optional>
#include <string>

#include "cordon/approval.hpp"
#include "frontends/cli/policy_flags.hpp"

namespace cordon::cli {

/// The flags that tie a call to a session and ask for more than it allows.
struct SessionFlags {
  void declare(Parser& parser);
  [[nodiscard]] EscalationFields escalation() const;

  std::optional<std::string> id;
  std::optional<std::string> approver;
  std::optional<std::string> mode;
  std::optional<std::string> justification;
  EscalationFields lists;
};

/// The session's policy for its next call, narrowed by `flags`. A flag that would widen it fails with USAGE.
[[nodiscard]] Result<CallPolicy> session_policy(const Session& session, const Config& config,
                                                const PolicyFlags& flags);
/// The policy that `flags` and the config make when there is no session.
[[nodiscard]] Result<CallPolicy> sessionless_policy(const Config& config, const PolicyFlags& flags);

}  // namespace cordon::cli
