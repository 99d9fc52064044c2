#pragma once

#include "launcher/linux/watch/granted_calls.hpp"
#include "launcher/linux/watch/observe.hpp"
#include "launcher/linux/watch/watcher.hpp"

namespace cordon::launcher {

/// Decides about one call at a time. Each worker has its own, and may wait for as long as a call needs.
class Judge {
 public:
  explicit Judge(Watcher& watcher);
  Judge(const Judge&) = delete;
  Judge& operator=(const Judge&) = delete;

  [[nodiscard]] Response decide(const seccomp_notif& request);

 private:
  [[nodiscard]] Response decide_by_action(const Syscall& entry, const seccomp_notif& request);
  [[nodiscard]] Response with_callers_credentials(const Syscall& entry, const seccomp_notif& request);
  [[nodiscard]] Response decide_as_caller(const Syscall& entry, const seccomp_notif& request);
  [[nodiscard]] Response after_own_failure(Response response, const seccomp_notif& request);
  [[nodiscard]] Response guard_processes(const Syscall& entry, const seccomp_data& call);
  [[nodiscard]] Response observe(const Call& call, std::uint64_t request_id);
  [[nodiscard]] Response observe_connection(const Call& call, const seccomp_notif& request);
  [[nodiscard]] Response signal_peers(const Syscall& entry, const seccomp_notif& request);
  [[nodiscard]] Response mediate(const Call& call, std::uint64_t request_id);
  [[nodiscard]] bool claims_new_root(const Call& call, const Resolved& target);
  /// Adds what depends on the caller's program.
  [[nodiscard]] protocol::Refusal attributed(protocol::Refusal refusal) const;
  void record(protocol::Refusal refusal);
  /// For undo, just before a call goes on.
  void save(const Call& call, const CallPaths& paths);
  void save(const Call& call, const Resolved& target);

  Watcher& watcher_;
  const int refusal_errno_;
  /// The current caller's.
  Credentials credentials_;
  CallIdentity call_identity_;
  Caller caller_;
  ReadMemory read_memory_;
  Observer observer_;
  Mediator mediator_;
  Delegation delegation_;
  GrantedCalls granted_calls_;
};

}  // namespace cordon::launcher
