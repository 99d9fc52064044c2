#pragma once

#include "calls/runner/state.hpp"

namespace cordon::runner {

/// How one attempt at a call went.
struct Ending {
  Result<> result;
  /// A command's, unless the sandbox failed.
  std::optional<Outcome> outcome;
  /// Set if it failed after a refusal, and might not with a grant.
  std::optional<SandboxFacts> refusal;
};

/// The work is done by now, so a failure is only something to tell. Empty if there was none.
[[nodiscard]] std::string log_end(const std::optional<Session>& session, EventNumber number, const Call& call,
                                  const Ending& ending);

class WaitingCalls;

/// The one path of a call: its policy, its approval, its record, and its one retry.
class OpenCall {
 public:
  using Work = std::function<Ending(const Policy&)>;

  /// Reads the policy. `state` must outlive the result.
  [[nodiscard]] static Result<OpenCall> open(const Runner::State& state, CallOptions options);

  /// Gets the call approved if it asks for more, does `work` between its two log entries, and offers a retry.
  /// Fails only if the first attempt never began.
  [[nodiscard]] Result<CallResult> perform(const Work& work);

  /// The first half of that, for work that outlasts the call. Nothing may run if it fails. Otherwise call the
  /// result, on any thread, when the work has ended.
  [[nodiscard]] Result<std::function<void(const Ending&)>> begin();

  [[nodiscard]] const Policy& policy() const { return policy_.policy; }
  [[nodiscard]] const CallPolicy& call_policy() const { return policy_; }
  /// For the command of the attempt that has begun. Empty unless the policy has `ask`.
  [[nodiscard]] WaitingHandler waiting_handler() const;
  /// For the same command. Empty without a session.
  [[nodiscard]] std::function<void(const CredentialUse&)> credential_logger() const;
  [[nodiscard]] std::function<void(const AgentCommand&)> command_logger(const std::string& agent) const;
  /// Moves in the notes that had no callback to go to, and takes out the advice that somebody has rejected.
  void add_notes_to(SandboxFacts& facts);

  CallOptions options;

 private:
  OpenCall(const Runner::State& state, CallOptions given, CallPolicy policy);

  void note(const std::string& text);
  [[nodiscard]] Result<> escalate();
  [[nodiscard]] Result<EventNumber> log_start();
  [[nodiscard]] Result<Ending> attempt(const Work& work);
  [[nodiscard]] Result<> approve_retry(const Ending& first);
  [[nodiscard]] Result<> start_session_for(const Ending& first);
  [[nodiscard]] bool wants_retry(const Ending& first) const;
  void prepare_for_waiting();

  const Runner::State& state_;
  std::optional<Session> session_;
  CallPolicy policy_;
  /// Of the attempt that has begun.
  EventNumber number_ = 0;
  std::vector<std::string> notes_;
  std::shared_ptr<WaitingCalls> waiting_;
};

}  // namespace cordon::runner
