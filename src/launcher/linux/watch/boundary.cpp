#include "launcher/linux/watch/boundary.hpp"

#include <algorithm>

#include "base/path.hpp"
#include "cordon/confined_policy.hpp"

namespace cordon::launcher {

Boundary::Boundary(const protocol::Plan& plan, protocol::Backend backend) : plan_(plan), roots_(plan.write) {
  if (protocol::uses_mounts(backend)) {
    roots_.emplace_back("/dev/pts");
    if (plan.private_shared_memory) roots_.emplace_back("/dev/shm");
  }
  const auto add = [&](const std::vector<std::string>& paths, std::string_view rule) {
    for (const std::string& path : paths) guards_.push_back({rule, path});
  };
  add(plan.trusted, rules::trust);
  add(plan.programs, rules::trust);
  add(plan.hide, rules::hide);
  add(plan.protect, rules::protect);
  add(plan.protect_by_default, rules::protect);
}

std::optional<Boundary::Breach> Boundary::breach(std::string_view path, Effect effect) const {
  for (const Breach& guard : guards_) {
    if (base::is_within(path, guard.guarded)) return guard;
  }
  const auto holds_it = [&](const std::string& root) {
    return base::is_within(path, root) && (effect == Effect::modify || path != root);
  };
  if (std::ranges::none_of(roots_, holds_it)) return Breach{rules::mode};
  if (effect != Effect::subtree) return std::nullopt;
  for (const Breach& guard : guards_) {
    if (base::is_within(guard.guarded, path)) return guard;
  }
  return std::nullopt;
}

bool Boundary::is_hidden(std::string_view path) const {
  return base::is_within_any(path, plan_.hide);
}

}  // namespace cordon::launcher
