#pragma once

#include "cordon/runner.hpp"
#include "frontends/cli/parser.hpp"

namespace cordon::cli {

/// `cordon why --command`.
[[nodiscard]] Result<> explain_command(const std::vector<std::string>& argv, const CallPolicy& call,
                                       const Config& config, const PolicyOverlay& preset, bool json);

/// For a keeper whose host has gone. The program's path and directory come before its argv. It prints an
/// empty line if the start may go on, and otherwise the command and then the message.
[[nodiscard]] Result<int> judge_start_main(Arguments arguments);

}  // namespace cordon::cli
