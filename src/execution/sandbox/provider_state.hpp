#pragma once

#include <map>
#include <mutex>

#include "base/descriptor.hpp"
#include "cordon/sandbox.hpp"
#include "execution/sandbox/launcher_process.hpp"
#include "launcher/protocol/assessment.hpp"

namespace cordon {

class Provider::State {
 public:
  explicit State(ProviderSettings given) : settings(std::move(given)) {}

  struct Choice {
    protocol::BackendFeatures features;
    protocol::Assessment assessment;
  };

  /// Remembers its verdict.
  [[nodiscard]] Result<protocol::BackendFeatures> probe(const protocol::Plan& plan,
                                                        protocol::Backend backend);
  /// What `backend` would make of `plan`, or why it cannot serve it.
  [[nodiscard]] Result<Choice> consider(const protocol::Plan& plan, protocol::Backend backend);
  /// Narrows `plan` to the first backend that can serve it, and binds the launcher to what that promises.
  [[nodiscard]] Result<Choice> choose(protocol::Plan& plan);

  /// For `NetworkRules::loopback_descriptor`: commands with the same `key` get the same. -1 if there is none.
  [[nodiscard]] int shared_loopback(const std::string& key);

  const ProviderSettings settings;
  sandbox::Standby standby;

 private:
  using Clock = std::chrono::steady_clock;

  std::mutex mutex_;
  std::map<protocol::Backend, Clock::time_point> lapses_;
  std::map<protocol::Backend, Result<protocol::BackendFeatures>> verdicts_;
  std::map<std::string, base::Descriptor> loopbacks_;
};

}  // namespace cordon
