#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cordon/session.hpp"

// The steps of a call. `Runner` takes them for you; by hand they are:
//
//   CallPolicy policy = session.policy(config, base);
//   if (auto escalation = check_escalation(fields, call, policy))
//     policy = approve(&config.escalation, &session, *escalation, {.answerer = ..., .stop = ...});
//   EventNumber number = session.begin_call(call, policy);
//   session.end_call(number, run_command(provider, policy.policy, command));

namespace cordon {

inline constexpr std::size_t max_escalation_entries = 64;
inline constexpr std::size_t max_justification_bytes = 4096;

/// A request that is well formed and strictly wider than its call's policy.
class Escalation {
 public:
  [[nodiscard]] const Call& call() const { return call_; }
  /// Before the widening.
  [[nodiscard]] const CallPolicy& policy() const { return policy_; }
  /// Exactly what a yes grants: paths are resolved, and what is allowed already is left out.
  [[nodiscard]] const Widening& widening() const { return widening_; }
  [[nodiscard]] const std::string& justification() const { return justification_; }
  /// A mode is never kept.
  [[nodiscard]] bool can_be_kept() const { return !widening_.mode && !is_only_once_; }
  void offer_only_once() { is_only_once_ = true; }
  void set_detail(std::string detail) { call_.detail = std::move(detail); }

  /// The request to start `call.command`, which a rule asks about. `pattern` is what a kept yes allows.
  [[nodiscard]] static Escalation to_start(Call call, CallPolicy policy, std::string pattern,
                                           std::string effect, std::string reason);
  [[nodiscard]] bool is_start() const { return !widening_.commands.empty(); }
  /// What that start would do that cannot be undone. It may be empty.
  [[nodiscard]] const std::string& effect() const { return effect_; }

  /// What the question says of a refused call that waits for it.
  struct Waiting {
    /// As in `WaitingCall`.
    std::string agent;
    std::string command;
    bool deletes = false;
    bool is_on_agents_settings = false;
    /// A yes only makes the change that `call().detail` shows.
    bool is_one_change = false;
  };
  [[nodiscard]] const Waiting& waiting() const { return waiting_; }
  void set_waiting(Waiting waiting) { waiting_ = std::move(waiting); }

 private:
  friend Result<std::optional<Escalation>> check_escalation(const EscalationFields&, const Call&,
                                                            const CallPolicy&);
  Escalation() = default;

  Call call_;
  CallPolicy policy_;
  Widening widening_;
  std::string justification_;
  std::string effect_;
  Waiting waiting_;
  bool is_only_once_ = false;
};

/// Asks nobody and logs nothing. Gives no value for a plain call. Fails with ESCALATION_INVALID or
/// ESCALATION_NOT_WIDER.
[[nodiscard]] Result<std::optional<Escalation>> check_escalation(const EscalationFields& fields,
                                                                 const Call& call, const CallPolicy& policy);

/// A terminal wraps a long line, and a client's form may cut it.
enum class Display { may_cut, wraps };

/// What a person is shown, as lines of inert text. The first says what a yes grants and the second what will
/// run; either says at its start if a narrow display may cut it. All of the call and the justification
/// follow. The choices are the answerer's to add.
[[nodiscard]] std::string render_prompt(const Escalation& escalation, Display display = Display::may_cut);

enum class Answer {
  /// Leaves it to the next in the chain.
  pass,
  allow_once,
  /// Only a person may choose this. It counts as `allow_once` where the grant cannot be kept.
  allow_for_session,
  reject,
  cancel,
  unavailable,
  /// As `allow_for_session`, but for every later call in this workspace.
  allow_for_project,
};

[[nodiscard]] constexpr bool is_yes(Answer answer) {
  return answer == Answer::allow_once || answer == Answer::allow_for_session ||
         answer == Answer::allow_for_project;
}

/// Runs on the thread that called `approve`, with no lock held, and may block. The token stops when the call
/// is cancelled or `prompt_timeout` has passed; an answer after that is a no, and so is an exception.
using Answerer = std::function<Answer(const Escalation&, std::stop_token)>;

/// The chain is: the approval policy, the reject rules, `answerer`, the approver program, the terminal, and a
/// `cordon approve` that is waiting. `EscalationSettings::answered_by` can choose one of the answerers.
struct Asking {
  Answerer answerer;
  /// What the log calls it, such as `mcp-client`.
  std::string answerer_name = "callback";
  bool use_approver = true;
  /// Ask on this process's controlling terminal, if it has one and is in the foreground.
  bool use_terminal = false;
  std::stop_token stop;
  /// False for a session that no later call will use: nothing is then kept for it, or offered to be.
  bool may_keep = true;
  /// In the terminal's place unless `use_terminal` is set, as it never is while a command runs. For a host
  /// that can keep the command off its terminal.
  Answerer held_terminal;
  /// Lets `answerer` answer for calls that wait, and starts of programs, too. It then runs on another thread.
  bool answers_waiting_calls = false;
  /// Gets the id of a question that is left for `cordon approve`.
  std::function<void(const std::string&)> on_posted;
};

/// Puts the request to the chain and logs both halves durably. Returns the policy for that one call, or fails
/// with an APPROVAL_ code or a session's error, and then nothing may run. A null `service` or `session` fails
/// with a code of its own. Thread-safe.
[[nodiscard]] Result<CallPolicy> approve(const EscalationSettings* service, const Session* session,
                                         const Escalation& escalation, const Asking& asking = {});

}  // namespace cordon
