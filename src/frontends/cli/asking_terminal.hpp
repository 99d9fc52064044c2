#pragma once

#include "cordon/runner.hpp"
#include "execution/environment/machine.hpp"
#include "frontends/cli/terminal_claim.hpp"

namespace cordon::cli {

/// Moves this process behind a relay, if the policy would put questions to this terminal while the command
/// runs. Otherwise the result is empty. It forks, so no session may be open: `setup` must give one that is
/// its own. If it does not fork, `connected` keeps the connection to a target, which saves a second login.
[[nodiscard]] Result<Answerer> hold_terminal(const std::function<Result<RunnerSetup>()>& setup,
                                             TerminalClaim& claim, bool output_is_captured,
                                             bool has_lasting_session, std::shared_ptr<Machine>& connected);

/// Says where a question is waiting.
void tell_of_posted_question(const std::string& id);

}  // namespace cordon::cli
