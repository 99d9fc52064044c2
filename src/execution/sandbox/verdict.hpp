#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cordon/command.hpp"
#include "execution/credentials/call_credentials.hpp"
#include "execution/status/status.hpp"
#include "execution/undo/undo.hpp"
#include "launcher/protocol/backend.hpp"
#include "policy/tool_caches.hpp"

namespace cordon::sandbox {

class AgentSuspects;
class GitReview;
class GrantRequests;
class QuestionQueue;
class StartRequests;

/// The start and the end of a stream: a runner fails at the one, and a command gives up at the other.
class StreamSample {
 public:
  void add(std::string_view bytes);
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// One call, from its policy to its verdict.
struct PlannedCall {
  /// The one place that chooses between confinement and full access. `environment` is the command's.
  [[nodiscard]] static Result<PlannedCall> make(const std::vector<std::string>& argv, const Policy& policy,
                                                const ProviderSettings& settings,
                                                const std::vector<std::string>& environment);

  /// Adds the command's times, its place in a session, and who is asked about its refused calls.
  [[nodiscard]] Result<> take_from(const Command& command);
  /// For whoever runs the plan.
  [[nodiscard]] protocol::QuestionHandler question_handler() const;
  /// For when the command has gone. Returns once no question is open.
  void stop_asking() const;

  /// For whoever runs the plan, after each report.
  void note_progress(const protocol::Status& status, const Command& command) const;
  /// What is known so far. `status.features` must be set.
  [[nodiscard]] SandboxFacts facts(const protocol::Status& status) const;
  /// Fails if the sandbox did, rather than the command.
  [[nodiscard]] Result<Outcome> outcome(const protocol::Status& status, const StreamSample& standard_error,
                                        const ProviderSettings& settings) const;

  std::string workspace;
  /// Absent under danger-full-access.
  std::optional<ConfinedPolicy> confined;
  protocol::Plan plan;
  /// Null if there is no git to protect.
  std::shared_ptr<GitReview> git_review;
  bool reports_changes = false;
  /// Null if nothing is saved.
  std::shared_ptr<undo::Recording> recording;
  std::vector<policy::ToolCache> caches;
  /// Null if no call waits.
  std::shared_ptr<GrantRequests> grant_requests;
  bool grant_prevents_keeping = false;
  /// Where the command starts.
  std::string directory;
  /// Both streams, for whoever runs the plan to fill. Absent if they are not captured, or nothing is hidden.
  std::optional<StreamSample> output;
  /// Null if there are none to serve. They end when this goes.
  std::shared_ptr<credentials::CallCredentials> credentials;
  /// For whoever runs the plan.
  protocol::CredentialHandler on_credential_used;
  /// Null if there is no rule on commands.
  std::shared_ptr<StartRequests> start_requests;
  /// For both kinds of request.
  std::shared_ptr<QuestionQueue> questions;
  /// Null unless the command is an agent, and something is hidden.
  std::shared_ptr<AgentSuspects> suspects_of_agent;
  /// Empty if no protected file can be changed but git's.
  ChangeReviewer review_change;
};

/// Only `denial_signatures` and `runner_failure_rules`: how `backend` sounds on stderr.
[[nodiscard]] ConfinedArgv dialect_of(protocol::Backend backend, const ProviderSettings& settings);

}  // namespace cordon::sandbox
