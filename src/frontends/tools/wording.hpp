#pragma once

#include <string>
#include <string_view>

#include "cordon/shell.hpp"
#include "frontends/tools/invocation.hpp"

// How results are put to a model. Each `show_` function adds to the invocation's reply.

namespace cordon::tools {

/// Such as "exit code: 1".
[[nodiscard]] std::string describe_ending(const Outcome& outcome);

/// The denial marker, the refusals and the narrowest retry; partial enforcement; notes. `used` is the policy
/// that the work ran under.
void show_sandbox(Invocation& call, const SandboxFacts& facts, const Policy& used);
void show_streams(Invocation& call, CapturedOutput output, CapturedOutput error);
void show_changes(Invocation& call, const std::optional<Changes>& changes);
void show_ending(Invocation& call, const Outcome& outcome);
/// A job's or terminal's status, and its output since the last time.
void show_job(Invocation& call, std::string_view id_field, const JobTable::Entry& entry, JobReport report);
/// Sets a broken sandbox apart from other errors.
void show_error(Invocation& call, Error error);

}  // namespace cordon::tools
