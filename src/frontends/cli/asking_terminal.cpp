#include "frontends/cli/asking_terminal.hpp"

#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/remote/remote.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/terminal_relay.hpp"

namespace cordon::cli {

Result<Answerer> hold_terminal(const std::function<Result<RunnerSetup>()>& setup, TerminalClaim& claim,
                               bool output_is_captured, bool has_lasting_session,
                               std::shared_ptr<Machine>& connected) {
  if (!claim.could_hold(output_is_captured)) return Answerer();
  const auto asks_here = [&]() -> Result<bool> {
    RunnerSetup chosen = CORDON_TRY(setup());
    connected = remote::machine_of(chosen.target, chosen.config->provider);
    const Runner runner = CORDON_TRY(Runner::create(std::move(chosen)));
    const CallPolicy call = CORDON_TRY(runner.policy());
    return call.policy.may_ask() && call.policy.mode != Mode::danger_full_access &&
           call.approval == ApprovalPolicy::ask &&
           runner.config().escalation.answered_by == AnsweredBy::anyone;
  };
  if (!CORDON_TRY(asks_here()) || !claim.hold()) return Answerer();
  connected.reset();
  return move_behind_relay(std::move(claim), has_lasting_session);
}

void tell_of_posted_question(const std::string& id) {
  tell(base::concat("waiting for an answer from 'cordon approve' to question ", id));
}

}  // namespace cordon::cli
