#pragma once

#include <set>

#include "calls/runner/open_call.hpp"

namespace cordon::runner {

/// Gets approval for what one running command waits for, through the same chain and log as an escalation.
class WaitingCalls {
 public:
  WaitingCalls(std::shared_ptr<const Runner::State> state, std::optional<Session> session, CallPolicy policy,
               const CallOptions& options);

  /// For `Command::on_waiting`.
  [[nodiscard]] bool ask(const WaitingCall& waiting, const std::stop_token& stop);
  /// Once the command has ended and no question is open. Returns what a person should be told.
  [[nodiscard]] std::vector<std::string> finish(const Ending& ending);
  /// After that: what somebody has said no to is no advice.
  void drop_rejected(Widening& suggested) const;

 private:
  [[nodiscard]] Result<> approve_grant(const WaitingCall& waiting, const std::stop_token& stop);
  [[nodiscard]] Result<Escalation> request_for(const WaitingCall& waiting) const;

  const std::shared_ptr<const Runner::State> state_;
  std::optional<Session> session_;
  CallPolicy policy_;
  const Call shown_;
  Asking asking_;
  /// The call's entry, if it had no session and one was started for its questions.
  std::optional<EventNumber> late_entry_;
  /// Such a session is kept only if somebody has answered.
  bool has_an_answer_ = false;
  Widening rejected_;
  std::set<std::string> told_codes_;
  std::vector<std::string> notes_;
};

}  // namespace cordon::runner
