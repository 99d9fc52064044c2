#pragma once

#include "cordon/approval.hpp"

namespace cordon::cli {

/// Whether cordon could keep a command off this terminal: this process is in its foreground, and none of
/// the command's output goes to another program, which might print it there.
[[nodiscard]] bool can_hold_terminal(bool output_is_captured);

/// Splits this process in two, so there must be only one thread. The first stays at the real terminal, passes
/// bytes and signals on, and exits as the second does. The second has a new terminal in place of the real
/// one, and only it returns. The result puts a question to the person at the real one.
[[nodiscard]] Result<Answerer> move_behind_relay(bool has_lasting_session);

}  // namespace cordon::cli
