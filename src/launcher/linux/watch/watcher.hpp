#pragma once

#include <atomic>
#include <memory>
#include <set>

#include "launcher/linux/confine/filter.hpp"
#include "launcher/linux/watch/brokered_opens.hpp"
#include "launcher/linux/watch/call_queue.hpp"
#include "launcher/linux/watch/connections.hpp"
#include "launcher/linux/watch/forwarded_connections.hpp"
#include "launcher/linux/watch/peers.hpp"
#include "launcher/linux/watch/questions.hpp"
#include "launcher/linux/watch/refusal_log.hpp"
#include "launcher/linux/watch/saver.hpp"
#include "launcher/linux/watch/tcp_broker.hpp"

namespace cordon::launcher {

/// A change to a protected file that waits until its bytes are known.
struct HeldWrite {
  pid_t process = 0;
  protocol::Question question;
  protocol::DelegatedCall call;
  /// What the process writes into. Invalid while it has only removed the file.
  Descriptor file;
};

/// One command's watch: its queue, and what the judges of its calls share. Every member is constant or
/// thread-safe. If this process dies, watched calls fail with ENOSYS.
struct Watcher {
  Watcher(Descriptor listener, const protocol::Plan& plan, const protocol::Started& started,
          const FilterOptions& options, UndoHandles undo, Reporter report, int writable_proc, Peers peers,
          ForwardedConnections forwarded);

  void stop_asking();
  /// Reports the step and the counts, while the watch goes on.
  void report_so_far();
  /// Reports the counts. False if a worker is stuck in a call, so that this process cannot exit yet.
  [[nodiscard]] bool finish();

  const protocol::Plan& plan;
  const protocol::BackendFeatures features;
  const FilterOptions options;
  const Reporter report;
  /// A /proc that the command cannot reach itself, or -1.
  const int writable_proc;
  /// `/` as it is outside the sandbox, or -1.
  const int host_root;
  const Peers peers;
  const ForwardedConnections forwarded;
  const PathRules paths;
  /// A path that the user asked to protect may have nothing but the watch to protect it.
  const bool refuses_unreadable_calls;
  /// Protection was reported as `enforced`, so no protecting mount may be lost.
  const bool must_keep_mounts;

  const Capabilities permitted = effective_capabilities();
  const Credentials own_credentials = Credentials::own();
  /// Until some process changes them, every caller has ours, and reading them would only cost time.
  std::atomic<bool> credentials_may_differ = false;

  ConnectionObserver connections{plan, features};
  TcpBroker tcp{peers};
  PtyBroker ptys;
  RefusalLog log{report};
  Questions questions{report};
  /// The roots that the launcher has made, and that the command has not tried to make yet.
  Locked<std::vector<std::string>> unclaimed_roots{plan.files.create};
  /// The host is asked about each removal in these.
  Locked<std::vector<std::string>> asked_directories{plan.watch.ask_before_removing};
  /// What a launch would have had with the grants that were given since. Unset before the first. The plan
  /// stays locked while someone is asked, so that one question is open at a time.
  Locked<std::optional<protocol::Plan>> widened_plan;
  Locked<std::shared_ptr<const PathRules>> widened_paths;
  /// The threads whose last execve passed the rules on commands, until their new program begins.
  Locked<std::set<pid_t>> checked_starts;
  Locked<std::vector<HeldWrite>> held_writes;
  std::atomic<bool> holds_writes = false;
  Saver saver;
  CallQueue calls;
};

}  // namespace cordon::launcher
