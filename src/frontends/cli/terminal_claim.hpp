#pragma once

#include "base/descriptor.hpp"

namespace cordon::cli {

/// Tells the cordon processes at one terminal of each other. A command that shares the terminal could draw
/// over a question, so no other may ask there while it runs.
struct TerminalClaim {
  /// Says that this process's command shares the controlling terminal, if there is one.
  TerminalClaim();

  /// Whether a relay could keep the command off it: this process is in its foreground, it can move its
  /// cursor, and none of the command's output goes to another program, which might print it there.
  [[nodiscard]] bool could_hold(bool output_is_captured) const;
  /// Says instead that this process relays it. False if another does.
  [[nodiscard]] bool hold() const;

  /// Does not block. The claim lasts while it is open.
  base::Descriptor terminal;
};

/// For the holder of a claim: whether the command of another cordon has this terminal.
[[nodiscard]] bool is_terminal_shared(int terminal);

}  // namespace cordon::cli
