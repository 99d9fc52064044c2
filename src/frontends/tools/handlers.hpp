#pragma once

#include "cordon/error.hpp"

namespace cordon::tools {

struct Invocation;

// Each fills in the invocation's reply. An error is shown together with what it had filled in.

Result<> run_bash(Invocation& call);
Result<> run_job_output(Invocation& call);
Result<> run_job_kill(Invocation& call);
Result<> run_job_list(Invocation& call);

Result<> run_read(Invocation& call);
Result<> run_write(Invocation& call);
Result<> run_edit(Invocation& call);

Result<> run_changes(Invocation& call);
Result<> run_undo(Invocation& call);

Result<> run_terminal_open(Invocation& call);
Result<> run_terminal_send(Invocation& call);
Result<> run_terminal_read(Invocation& call);
Result<> run_terminal_close(Invocation& call);

/// Fails with HOOK_BLOCKED unless every hook that applies succeeds.
Result<> run_hooks_before(Invocation& call);
/// Adds what the hooks that apply have to say to the reply.
void run_hooks_after(Invocation& call);

}  // namespace cordon::tools
