#pragma once

#include "cordon/approval.hpp"
#include "frontends/cli/terminal_claim.hpp"

namespace cordon::cli {

/// Splits this process in two, so there must be only one thread. The first stays at the real terminal, passes
/// bytes and signals on, and exits as the second does. The second has a new terminal in place of the real
/// one, and only it returns. The result puts a question to the person at the real one.
[[nodiscard]] Result<Answerer> move_behind_relay(TerminalClaim claim, bool has_lasting_session);

}  // namespace cordon::cli
