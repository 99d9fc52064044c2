#include "frontends/cli/asking_terminal.hpp"

#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/remote/remote.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/terminal_relay.hpp"

namespace cordon::cli {
namespace {

bool might_ask(const RunnerSetup& setup) {
  const auto asks = [](const PolicyOverlay& given) { return given.ask == true || !given.ask_before.empty(); };
  return asks(setup.settings) || asks(setup.config->defaults) ||
         std::ranges::any_of(setup.config->presets, asks, &Preset::settings);
}

}  // namespace

Result<Answerer> hold_terminal(const std::function<Result<RunnerSetup>()>& setup, TerminalClaim& claim,
                               bool output_is_captured, bool has_lasting_session) {
  if (!claim.could_hold(output_is_captured)) return Answerer();
  const auto asks_here = [&]() -> Result<bool> {
    RunnerSetup chosen = CORDON_TRY(setup());
    // That saves connecting twice.
    if (!might_ask(chosen) && !remote::machine_of(chosen.target, chosen.config->provider)->is_local())
      return false;
    const Runner runner = CORDON_TRY(Runner::create(std::move(chosen)));
    const CallPolicy call = CORDON_TRY(runner.policy());
    return call.policy.may_ask() && call.policy.mode != Mode::danger_full_access &&
           call.approval == ApprovalPolicy::ask &&
           runner.config().escalation.answered_by == AnsweredBy::anyone;
  };
  if (!CORDON_TRY(asks_here()) || !claim.hold()) return Answerer();
  return move_behind_relay(std::move(claim), has_lasting_session);
}

void tell_of_posted_question(const std::string& id) {
  tell(base::concat("waiting for an answer from 'cordon approve' to question ", id));
}

}  // namespace cordon::cli
