#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/linux/kernel.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::launcher {

/// Where the mount backends show the caller's terminal.
inline constexpr const char* console_path = "/dev/console";

/// The name of the terminal on the standard descriptors, if it has one here.
[[nodiscard]] std::optional<std::string> terminal_path();

/// Drops from the plan's passed descriptors those that the caller has not passed, and refuses any that could
/// reach more than its present peer. It must run before this process opens one of its own.
[[nodiscard]] Result<> check_passed_descriptors(protocol::Plan& plan);

/// Closes every descriptor above stderr but `kept`, the plan's passed ones, and the pipes that the command's
/// arguments name as /dev/fd/N, which is how a shell passes `<(...)`.
void close_leaked_descriptors(const protocol::Plan& plan, std::vector<int> kept);

/// An inherited descriptor still leads to the host's own mount, where fchmod or /dev/stdin would change the
/// file. This replaces each, where it can, with the same file opened through the read-only view.
class ReopenedDescriptors {
 public:
  [[nodiscard]] static Result<ReopenedDescriptors> reopen(const protocol::Plan& plan);

  /// Moves the caller's descriptors on by what the command has read, as if they had been shared.
  void return_offsets() const;

  /// Whether one that could not be replaced was handed in for reading, or for writing.
  bool exposed_input = false;
  bool exposed_output = false;

 private:
  std::vector<std::pair<int, Descriptor>> originals_;
};

}  // namespace cordon::launcher
