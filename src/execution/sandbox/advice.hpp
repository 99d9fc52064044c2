#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cordon/confined_policy.hpp"
#include "cordon/outcome.hpp"
#include "execution/status/status.hpp"
#include "policy/tool_caches.hpp"

namespace cordon::sandbox {

/// Never the root, the whole home directory, the kernel's own trees, or cordon's own files.
[[nodiscard]] bool is_worth_suggesting(const std::string& path, const Policy& policy);
[[nodiscard]] bool is_named_like_a_lock(std::string_view name);
/// Going by the name alone would take yarn.lock for one.
[[nodiscard]] bool is_a_lock(const std::string& path);
/// False for what looks like a lock or a temporary file, which its maker will want to rename or remove.
[[nodiscard]] bool is_named_to_last(const std::string& path);
/// The paths that would let the work pass that a refused write was a part of. Empty if there are none.
[[nodiscard]] std::vector<std::string> paths_to_grant(const protocol::Refusal& refusal,
                                                      const ConfinedPolicy& confined,
                                                      const std::vector<policy::ToolCache>& caches);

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
