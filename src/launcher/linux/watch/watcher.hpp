#pragma once

#include "launcher/linux/confine/filter.hpp"
#include "launcher/linux/watch/connections.hpp"
#include "launcher/linux/watch/mediate.hpp"
#include "launcher/linux/watch/observe.hpp"
#include "launcher/linux/watch/refusal_log.hpp"

namespace cordon::launcher {

/// Responses the calls that the filter sends. If it dies, they fail with ENOSYS.
class Watcher {
 public:
  /// `plan.create` holds the roots that the launcher has just made.
  Watcher(Descriptor listener, const protocol::Plan& plan, const protocol::BackendFeatures& features,
          const FilterOptions& options, Reporter report);

  [[nodiscard]] int descriptor() const { return listener_.get(); }
  /// Call when the descriptor is readable.
  void answer_one();
  void finish() const { log_.finish(); }

 private:
  struct Response {
    /// Absent: let the kernel run the call. Otherwise its errno, or 0 for success.
    std::optional<int> error;
    /// An open file to return instead.
    Descriptor file;
    bool close_on_exec = false;
  };

  [[nodiscard]] Response decide(const seccomp_notif& request);
  [[nodiscard]] Response decide_as_caller(const Syscall& entry, const seccomp_notif& request);
  [[nodiscard]] Response observe(const Call& call);
  [[nodiscard]] Response observe_connection(const Call& call);
  [[nodiscard]] Response mediate(const Call& call, std::uint64_t request_id);
  [[nodiscard]] bool claims_new_root(const Call& call, const Resolved& target);
  void record(protocol::Refusal refusal);
  void send(std::uint64_t request_id, const Response& answer) const;

  Descriptor listener_;
  const protocol::Plan& plan_;
  protocol::BackendFeatures features_;
  FilterOptions options_;
  Reporter report_;
  int refusal_errno_;

  const Capabilities permitted_;
  const Credentials own_credentials_;
  /// The current caller's.
  Credentials credentials_;
  /// Until some process changes them, every caller has ours, and reading them would only cost time.
  bool credentials_may_differ_ = false;

  std::vector<std::string> unclaimed_roots_;
  Caller caller_;
  ReadMemory read_memory_;
  PathRules paths_;
  Observer observer_;
  ConnectionObserver connections_;
  Mediator mediator_;
  PtyBroker ptys_;
  RefusalLog log_;
};

}  // namespace cordon::launcher
