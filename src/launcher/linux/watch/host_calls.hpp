#pragma once

#include "launcher/linux/watch/call_queue.hpp"
#include "launcher/linux/watch/resolve.hpp"

namespace cordon::launcher {

/// A call's names as the watch found them in the command's view.
struct CallNames {
  Resolved target;
  /// For a rename or a link.
  Resolved source;
};

/// False for a call that the watch cannot make in the command's place, whatever is granted.
[[nodiscard]] bool can_be_made_on_host(const Call& call, const CallNames& names);

/// Makes a call in the host's tree, which `host_root` leads to, with this thread's credentials.
///
/// It goes by the text of the paths, which the caller has checked, and follows no link. So nothing that the
/// command swaps meanwhile can lead it elsewhere. Absent if the paths no longer lead to what the watch found.
[[nodiscard]] std::optional<Response> make_on_host(int host_root, const Call& call, const CallNames& names,
                                                   mode_t callers_umask);

}  // namespace cordon::launcher
