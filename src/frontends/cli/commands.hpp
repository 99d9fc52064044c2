#pragma once

#include "frontends/cli/parser.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::cli {

using protocol::exit_refused;

// Each returns the exit status. `main` prints an error, as JSON too under `--json`, and exits with 125.
[[nodiscard]] Result<int> run_main(Arguments arguments);
[[nodiscard]] Result<int> agent_main(Arguments arguments);
[[nodiscard]] Result<int> approve_main(Arguments arguments);
[[nodiscard]] Result<int> grants_main(Arguments arguments);
[[nodiscard]] Result<int> trust_main(Arguments arguments);
[[nodiscard]] Result<int> history_main(Arguments arguments);
[[nodiscard]] Result<int> changes_main(Arguments arguments);
[[nodiscard]] Result<int> undo_main(Arguments arguments);
[[nodiscard]] Result<int> redo_main(Arguments arguments);
[[nodiscard]] Result<int> confine_main(Arguments arguments);
[[nodiscard]] Result<int> doctor_main(Arguments arguments);
[[nodiscard]] Result<int> attempt_main(Arguments arguments);
[[nodiscard]] Result<int> why_main(Arguments arguments);
[[nodiscard]] Result<int> cache_main(Arguments arguments);
[[nodiscard]] Result<int> mcp_main(Arguments arguments);
[[nodiscard]] Result<int> sdk_main(Arguments arguments);
[[nodiscard]] Result<int> proxy_main(Arguments arguments);
[[nodiscard]] Result<int> key_filter_main(Arguments arguments);
/// The first argument is the path by which git started it.
[[nodiscard]] Result<int> gpg_main(Arguments arguments);
[[nodiscard]] Result<int> authority_main(Arguments arguments);
[[nodiscard]] Result<int> tunnel_main(Arguments arguments);
[[nodiscard]] Result<int> serve_target_main(Arguments arguments);
[[nodiscard]] Result<int> session_main(Arguments arguments);
[[nodiscard]] Result<int> acp_main(Arguments arguments);
[[nodiscard]] Result<int> compat_main(Arguments arguments);
[[nodiscard]] Result<int> acl_main(Arguments arguments);

/// Empty on a system that has no use for the command.
extern const std::string_view acl_summary;

}  // namespace cordon::cli
