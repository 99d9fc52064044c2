#pragma once

#include <string>

#include "cordon/outcome.hpp"

namespace cordon::cli {

/// Tells a person, on stderr, what was refused and what would allow it. Silent after an uneventful run.
/// `in_session`: suggest the flags that ask for approval.
void explain(const Outcome& outcome, bool in_session = false);

[[nodiscard]] std::string describe_denial(const Denial& denial);
/// Such as "protect best-effort, sockets enforced"; empty if all are off.
[[nodiscard]] std::string describe_guards(const GuardReport& guards);

}  // namespace cordon::cli
