#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

// The process that is to become the command says on a channel that it is ready, and waits for the front's
// word. So nothing runs that the front has not checked and announced.

namespace cordon::launcher {

/// The child's side. An empty `argv` is a probe. A program that cannot be started is reported as a shell
/// would, or to the front if it `is_runner`.
[[noreturn]] void exec_when_told(int channel, const std::vector<std::string>& argv, bool is_runner);

/// The front's side. Fails with whatever the child wrote instead of getting ready.
[[nodiscard]] Result<> wait_until_ready(int channel, std::int64_t timeout_ms);
/// Lets the child go on. Fails if it could not start a runner.
[[nodiscard]] Result<> tell_to_start(int channel);

}  // namespace cordon::launcher
