#include "execution/sandbox/dead_ends.hpp"

#include <algorithm>
#include <array>

#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/sandbox/advice.hpp"

namespace cordon::sandbox {

bool is_removal(const protocol::Refusal& refusal) {
  return refusal.operation == "unlink" || refusal.operation == "rmdir";
}

const protocol::Refusal* deletion_in(const protocol::Status& status, const ConfinedPolicy& confined,
                                     const std::vector<policy::ToolCache>& caches) {
  const auto is_replaced = [&](const protocol::Refusal& removal) {
    return base::contains(std::array{"mv", "cp", "ln", "install", "git"}, removal.program) ||
           std::ranges::any_of(status.refusals, [&](const protocol::Refusal& other) {
             return other.path == removal.path && (other.operation == "write" || other.operation == "create");
           });
  };
  // A tool that fills its cache also clears out old entries.
  const auto is_in_cache_being_filled = [&](const std::string& path) {
    return std::ranges::any_of(caches, [&](const policy::ToolCache& cache) {
      return base::is_within_any(path, cache.grants) &&
             std::ranges::any_of(status.refusals, [&](const protocol::Refusal& other) {
               return (other.operation == "create" || other.operation == "mkdir") &&
                      base::is_within_any(other.path, cache.grants);
             });
    });
  };
  for (const protocol::Refusal& refusal : status.refusals) {
    const bool is_outside = refusal.rule == rules::mode &&
                            !base::is_within(base::parent_of(refusal.path), confined.policy().workspace);
    // An rmdir is refused only if the directory is empty, so it would lose nothing.
    if (refusal.operation == "unlink" && (is_outside || refusal.rule == rules::hide) &&
        !status.is_benign(refusal) && !base::is_socket(refusal.path) && !is_a_lock(refusal.path) &&
        !is_replaced(refusal) && !is_in_cache_being_filled(refusal.path))
      return &refusal;
  }
  return nullptr;
}

std::string guard_below(const protocol::Refusal& refusal, const ConfinedPolicy& confined) {
  if (refusal.rule != rules::hide && refusal.rule != rules::protect) return "";
  if (!confined.may_write(refusal.path).allowed) return "";
  for (const std::string& path : confined.hidden_paths()) {
    if (base::is_within(path, refusal.path)) return path;
  }
  for (const PathRule& guard : confined.read_only_paths()) {
    if (base::is_within(guard.path, refusal.path)) return guard.path;
  }
  return "";
}

std::string explain_dead_end(const protocol::Status& status, const ConfinedPolicy& confined,
                             const std::vector<policy::ToolCache>& caches) {
  if (const protocol::Refusal* deletion = deletion_in(status, confined, caches)) {
    return base::concat("the command tried to delete ", base::quote(deletion->path),
                        ", so no grant is suggested; if that is meant, delete it outside the sandbox");
  }
  for (const protocol::Refusal& refusal : status.refusals) {
    if (const std::string guard = guard_below(refusal, confined);
        !guard.empty() && !status.is_benign(refusal)) {
      return base::concat(base::quote(refusal.path), " cannot be moved or replaced while ",
                          base::quote(guard), " in it is guarded; do that outside the sandbox");
    }
  }
  return "";
}

}  // namespace cordon::sandbox
