#pragma once

#include <vector>

#include "launcher/linux/watch/caller.hpp"
#include "launcher/linux/watch/resolve.hpp"
#include "launcher/linux/watch/saver.hpp"
#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

/// What the call does to its target.
[[nodiscard]] Effect effect_of(const Call& call);

/// Works out whether the policy is why a call will fail. It goes by descriptors, since a path may be too long
/// to use, or lead through a closed directory.
class Observer {
 public:
  Observer(const PathRules& paths, protocol::Backend backend, Caller& caller, const Credentials& credentials);

  /// True for fchmod, futimens and the like within the roots, which takes no look at the caller's memory.
  [[nodiscard]] bool is_on_allowed_descriptor(const Syscall& entry, const seccomp_data& call,
                                              CallPaths& found) const;
  /// True when the call certainly stays within the roots. Most calls end here.
  [[nodiscard]] bool is_plainly_allowed(const Call& call, CallPaths& found) const;

  /// `target` needs its parent, unless the call changes metadata.
  /// Empty if the call is allowed, or would fail without the sandbox too. `program` is left unset.
  [[nodiscard]] std::vector<protocol::Refusal> examine(const Call& call, const Resolved& target) const;

 private:
  using Refusals = std::vector<protocol::Refusal>;

  [[nodiscard]] Refusals examine_open(const Call& call, const Resolved& target) const;
  [[nodiscard]] Refusals examine_rename(const Call& call, const Resolved& target) const;
  [[nodiscard]] Refusals examine_link(const Call& call, const Resolved& target) const;
  [[nodiscard]] Refusals refusal_of(const char* operation, const std::string& path, Effect effect) const;

  [[nodiscard]] bool permits(const Descriptor& object, int access) const;
  [[nodiscard]] bool could_create(const Resolved& target) const;
  [[nodiscard]] bool could_remove(const Resolved& target) const;
  [[nodiscard]] bool could_change(const Call& call, const Resolved& target) const;
  [[nodiscard]] bool is_handed_in(const Resolved& target) const;

  const PathRules& paths_;
  protocol::Backend backend_;
  Caller& caller_;
  const Credentials& credentials_;
};

}  // namespace cordon::launcher
