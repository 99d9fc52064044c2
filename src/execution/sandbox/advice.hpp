#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cordon/confined_policy.hpp"
#include "cordon/outcome.hpp"
#include "launcher/protocol/messages.hpp"
#include "policy/tool_caches.hpp"

namespace cordon::sandbox {

/// What to do about one command's refusals, and what else of the sandbox may have made it fail.
struct Advice {
  const protocol::Status& status;
  const protocol::Plan& plan;
  const ConfinedPolicy& confined;
  const std::vector<policy::ToolCache>& caches;

  /// Grants that are meant to let the same command through at the next try.
  [[nodiscard]] Widening suggest() const;
  /// Notes on the refusals that no grant of `facts.suggested` explains.
  void explain_refusals(SandboxFacts& facts) const;
  /// Notes on failures that are no refusals. `standard_error` is empty if it was not captured.
  void explain_failure(std::string_view standard_error, SandboxFacts& facts) const;
};

}  // namespace cordon::sandbox
