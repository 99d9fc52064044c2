#pragma once

#include "launcher/linux/watch/host_calls.hpp"
#include "launcher/linux/watch/watcher.hpp"

namespace cordon::launcher {

/// Asks for a grant while a refused call waits, and makes the calls that such grants cover. Neither Landlock
/// nor the mounts can be widened, so the kernel would still refuse them.
class GrantedCalls {
 public:
  struct Steps {
    /// Adds what depends on the caller's program.
    std::function<protocol::Refusal(protocol::Refusal)> attribute;
    Delegation::Save save;
    Delegation& delegation;
  };

  GrantedCalls(Watcher& watcher, Caller& caller, const Credentials& credentials, Steps steps)
      : watcher_(watcher), caller_(caller), credentials_(credentials), steps_(std::move(steps)) {}

  /// Absent if the call is to be treated by its `refusals`, which then take the grants into account.
  [[nodiscard]] std::optional<Response> decide(const Call& call, std::vector<protocol::Refusal>& refusals,
                                               std::uint64_t call_id);

 private:
  [[nodiscard]] CallNames look_up(const Call& call) const;
  [[nodiscard]] std::optional<Response> make(const Call& call, const CallNames& names,
                                             const PathRules& widened, mode_t callers_umask,
                                             std::uint64_t call_id) const;

  Watcher& watcher_;
  Caller& caller_;
  const Credentials& credentials_;
  Steps steps_;
};

}  // namespace cordon::launcher
