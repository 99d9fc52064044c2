#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "cordon/policy.hpp"

namespace cordon {

/// Where new sessions go. A session is found in either store, whatever is chosen.
enum class SessionStore { jsonl, sqlite };

/// Rejects an escalation that matches every field that is set.
struct RejectRule {
  /// A shell pattern over the whole command.
  std::optional<std::string> command;
  std::optional<Mode> mode;
  /// Matches a grant at, below or above this path.
  std::optional<std::string> path;
  /// A HOST[:PORT] pattern. Matches a grant that has any host in common with it.
  std::optional<std::string> host;
  std::string reason;
};

/// `anyone` is the whole chain. The others are for clients that cannot ask, although they say that they can.
enum class AnsweredBy { anyone, approver, cordon_approve };

/// Takes `anyone`, `approver` or `cordon-approve`. Fails with USAGE.
[[nodiscard]] Result<AnsweredBy> parse_answered_by(std::string_view text);

struct EscalationSettings {
  std::vector<RejectRule> reject;
  /// An absolute path, or empty for none.
  std::string approver;
  /// Approvers that `use_approver`, or the choice of another config, replaced. Other runs still rely on them.
  std::vector<std::string> replaced_approvers;
  std::chrono::milliseconds approver_timeout{120'000};
  /// For the terminal and for a call's own answerer.
  std::chrono::milliseconds prompt_timeout{900'000};
  bool offer_retry = true;
  AnsweredBy answered_by = AnsweredBy::anyone;
  /// Holds the projects' grants and the questions for `cordon approve`. A Runner uses its config's.
  std::string state_directory;

  /// Takes a path, or a name that is looked up in the system's directories and never in PATH. Call it before
  /// `Config::policy`, which marks the program as trusted.
  [[nodiscard]] Result<> use_approver(const std::string& program);
};

}  // namespace cordon
