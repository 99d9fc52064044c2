#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "base/descriptor.hpp"
#include "base/process.hpp"
#include "cordon/sandbox.hpp"
#include "execution/sandbox/launcher_process.hpp"
#include "launcher/protocol/assessment.hpp"

namespace cordon {

class Provider::State {
 public:
  explicit State(ProviderSettings given) : settings(std::move(given)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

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

  /// The process that holds the closed network which commands with the same `key` share. 0 if there is none.
  [[nodiscard]] int shared_network(const std::string& launcher, const std::string& key);

  const ProviderSettings settings;
  sandbox::Standby standby;

 private:
  struct NetworkHolder {
    base::Process process;
    /// The holder ends when this closes.
    base::Descriptor keep_alive;
    int id;
  };

  using Clock = std::chrono::steady_clock;

  std::mutex mutex_;
  std::map<protocol::Backend, Clock::time_point> lapses_;
  std::map<protocol::Backend, Result<protocol::BackendFeatures>> verdicts_;
  std::map<std::string, std::unique_ptr<NetworkHolder>> networks_;
};

}  // namespace cordon
