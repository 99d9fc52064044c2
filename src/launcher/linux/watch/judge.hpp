#pragma once

#include <map>

#include "launcher/linux/watch/observe.hpp"
#include "launcher/linux/watch/watcher.hpp"

namespace cordon::launcher {

/// Decides about one call at a time. Each worker has its own, and may wait for as long as a call needs.
class Judge {
 public:
  explicit Judge(Watcher& watcher) : watcher_(watcher) {}
  Judge(const Judge&) = delete;
  Judge& operator=(const Judge&) = delete;

  [[nodiscard]] Response decide(const seccomp_notif& request);

 private:
  [[nodiscard]] Response decide_by_action(const Syscall& entry, const seccomp_data& raw);
  [[nodiscard]] Response with_callers_credentials(const Syscall& entry, const seccomp_data& raw);
  [[nodiscard]] Response decide_as_caller(const Syscall& entry, const seccomp_data& raw);
  [[nodiscard]] Response after_own_failure(Response response);
  [[nodiscard]] Response guard_processes(const Syscall& entry, const seccomp_data& call);
  [[nodiscard]] Response signal_peers(const Syscall& entry, const seccomp_data& raw);
  [[nodiscard]] Response observe(const Call& call);
  [[nodiscard]] Response mediate(const Call& call);
  /// This does decide: it checks the very object that is pinned.
  [[nodiscard]] bool may_change(const Resolved& target);
  [[nodiscard]] bool is_in_this_namespace(const Resolved& target);
  [[nodiscard]] bool claims_new_root(const Call& call, const CallNames& names);
  [[nodiscard]] Response remove_cache(const Resolved& target);
  /// Adds what depends on the caller's program.
  [[nodiscard]] protocol::Refusal attributed(protocol::Refusal refusal) const;
  void record(protocol::Refusal refusal);
  void give_notice(const std::string& path, bool is_source);
  /// For undo and for the host, just before a call goes on.
  void save(const Call& call, const CallPaths& paths);
  void save(const Call& call, const CallNames& names);

  // In store_links.cpp. Each is absent if the call is to go on.
  [[nodiscard]] std::optional<Response> mind_stores(const Call& call, const CallPaths& paths);
  [[nodiscard]] std::optional<Response> link_from_cache(const Call& call, const CallPaths& paths);
  /// Puts a copy in the place of a file that the call would change in a tool's store too.
  [[nodiscard]] std::optional<Response> leave_store(const Call& call, const std::string& path);

  // In socket_calls.cpp.
  [[nodiscard]] Response decide_socket(const seccomp_data& raw);
  [[nodiscard]] Response broker_tcp(const Call& call, int descriptor);
  [[nodiscard]] Response observe_connection(const Call& call, int socket);

  // In starts.cpp.
  /// Leaves out arguments that nobody needs.
  [[nodiscard]] std::expected<Start, int> read_start(const Syscall& entry, const seccomp_data& raw,
                                                     Name& program);
  [[nodiscard]] Response decide_start(const Syscall& entry, const seccomp_data& raw);
  [[nodiscard]] Response decide_beginning();
  /// Asks the host. After a no, the refusal is on record and on the caller's stderr.
  [[nodiscard]] bool may_start(Start start);

  // In delegation.cpp.
  /// True for some calls that the rules allow, but that a mount or the host may be against. Quick for others.
  [[nodiscard]] bool may_concern_host(const Call& call);
  [[nodiscard]] bool concerns_host(const Call& call, const std::string& path);
  /// Absent if the call is to be treated by its `refusals`, to which a no may have added one.
  [[nodiscard]] std::optional<Response> ask_about_guard(const Call& call, const CallNames& names,
                                                        Refusals& refusals);
  /// For a call that `paths` allow, and that a mount stands in the way of.
  [[nodiscard]] Response execute_past_mount(const Call& call, const CallNames& names, const PathRules& paths);
  [[nodiscard]] protocol::Answer send_to_front(const Call& call, const protocol::DelegatedCall& copy);

  // In held_writes.cpp.
  /// Takes an open or an unlink. Absent if it cannot be held.
  [[nodiscard]] std::optional<Response> hold(const Call& call, const Resolved& target);
  [[nodiscard]] bool drop_held_removal(const std::string& path);
  /// Has the host judge those that are complete, now that the caller has come to its next call.
  void settle_held_writes(Action next);

  // In granted_calls.cpp.
  /// Absent if the call is to be treated by its `refusals`, which then take the grants into account.
  [[nodiscard]] std::optional<Response> execute_if_granted(const Call& call, Refusals& refusals);
  [[nodiscard]] std::optional<Response> execute_granted(const Call& call, const CallNames& names,
                                                        const PathRules& widened, mode_t callers_umask);
  /// True if there are newer rules than `seen` afterwards, which may come from the answer to another call.
  [[nodiscard]] bool ask_for_grant(const PathRules* seen, protocol::Refusal refusal);

  [[nodiscard]] Resolved find(const Name& name, Parent parent = Parent::not_needed) {
    return resolve(name, caller_, watcher_.paths, parent);
  }
  [[nodiscard]] Refusals examine(const Call& call, const CallNames& names, const PathRules& paths) {
    return find_refusals(call, names, paths, watcher_.features.backend, caller_, credentials_);
  }
  /// Otherwise the caller's id may have named another process while the watch looked.
  [[nodiscard]] bool is_waiting() const { return watcher_.calls.is_waiting(call_identity_.request_id); }
  [[nodiscard]] std::shared_ptr<const PathRules> widened_paths() { return *watcher_.widened_paths.lock(); }

  Watcher& watcher_;
  const int refusal_errno_ = protocol::uses_mounts(watcher_.features.backend) ? EROFS : EACCES;
  /// The current caller's.
  Credentials credentials_ = watcher_.own_credentials;
  CallIdentity call_identity_;
  Caller caller_;
  ReadMemory read_memory_ = std::bind_front(&Caller::read_memory, &caller_);
  /// One handle on each mount known to be ours, which keeps its id from being used again.
  std::map<std::uint64_t, Descriptor> own_mounts_;
  Descriptor linked_copies_;
  /// By writable root.
  std::map<std::string, std::string> link_sharers_;
};

}  // namespace cordon::launcher
