#pragma once

#include <vector>

#include "launcher/linux/confine/overlay.hpp"
#include "launcher/linux/supervise/own_process.hpp"
#include "launcher/linux/watch/saver.hpp"
#include "launcher/protocol/messages.hpp"
#include "launcher/protocol/plan.hpp"
#include "launcher/system/linux/signals.hpp"

// Two processes stand between the caller and the command, and each cleans up if the other is killed.
// The front is the caller's child and stays outside. The keeper is the command's parent, shares its view of
// the filesystem, and runs the watch.

namespace cordon::launcher {

/// The keeper's exit status when it has no memory left even for a report.
inline constexpr int keeper_out_of_memory = 123;

/// What the front has decided for one attempt.
struct Sharing {
  /// The command is in the holder's network namespace, or in its PID namespace.
  bool network = false;
  bool processes = false;
  /// The proxy has no port that other calls could use; see `protocol/linux/proxy_handover.hpp`.
  bool hands_over_connections = false;
};

/// What the front gives a keeper besides the plan. Each descriptor may be -1.
struct KeeperLinks {
  protocol::BackendFeatures features;
  SignalState signals;
  Processors processors;
  Sharing sharing;
  /// They lead to the front, and to the proxy.
  int channel = -1;
  int proxy_channel = -1;
  /// The front gets the command's mount namespace by this one.
  int view_channel = -1;
  /// Replacements for stdout and stderr.
  int output = -1;
  int errors = -1;
  /// A pidfd of the process whose namespaces are shared.
  int holder = -1;
  OverlayLinks overlays;
  UndoHandles undo;
  /// The file of the session's space.
  int space = -1;
  /// The same, or the file that stands for it among calls that share only their closed network.
  int loopback = -1;
  int cgroup = -1;
  /// See `open_published_ports`.
  std::vector<int> published;
  /// See `Watcher`.
  int writable_proc = -1;
  /// In place of `writable_proc`, until the command starts.
  int hosts_proc = -1;
  /// See `home_not_filled`.
  bool bubblewrap_fills_home = false;

  [[nodiscard]] std::vector<int> descriptors() const {
    std::vector<int> all{channel,
                         proxy_channel,
                         view_channel,
                         output,
                         errors,
                         undo.store,
                         undo.root,
                         space,
                         loopback,
                         cgroup,
                         hosts_proc,
                         overlays.temp_lock,
                         overlays.caches_lock};
    all.insert(all.end(), published.begin(), published.end());
    for (const OverlayLinks::Branch& branch : overlays.branches) all.push_back(branch.tree);
    return all;
  }
};

/// Becomes the keeper. `setting` is how the backend's own preparations went.
[[noreturn]] void keep(const protocol::Plan& plan, const KeeperLinks& links, const Result<>& setting);
/// The same for a child of the front, which has yet to make those.
[[noreturn]] void prepare_and_keep(const protocol::Plan& plan, KeeperLinks& links, const Result<>& forked,
                                   int bubblewrap_errors = -1);

/// The front's end of one attempt.
struct Keeper {
  /// The keeper, or the bubblewrap above it.
  pid_t process = -1;
  Descriptor channel;
  /// What bubblewrap itself prints.
  Descriptor bubblewrap_errors;
  Descriptor view_channel;
};

class EarlyKeeper;
[[nodiscard]] Result<Keeper> start_keeper(const protocol::Plan& plan, KeeperLinks links, EarlyKeeper& early);

}  // namespace cordon::launcher
