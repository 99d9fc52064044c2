#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cordon/command.hpp"
#include "cordon/confined_policy.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::credentials {

/// Both are called on threads of their own, and either may be empty.
struct Listeners {
  WaitingHandler ask;
  std::function<void(const CredentialUse&)> on_use;
};

/// While it lasts, the command can use the call's credentials.
class CallCredentials {
 public:
  virtual ~CallCredentials() = default;

  /// Before the launch.
  [[nodiscard]] virtual Result<> start(Listeners listeners) = 0;
  /// Ends them. Returns once every use has been told.
  virtual void finish() = 0;
  /// What was refused or lacking.
  virtual void add_to(SandboxFacts& facts) const = 0;
  /// What could not be set up, for a command that has failed.
  [[nodiscard]] virtual std::vector<std::string> lacks() const = 0;
  /// Whether it has any but `git`.
  [[nodiscard]] virtual bool has_named() const = 0;
};

/// Has the plan give the command stand-ins, the authority to trust, and the sockets through which it uses
/// keys. `confined` was made from `given`, and `environment` is what the command would otherwise get. Null if
/// there is nothing to serve. No error holds a value, and `git` alone causes none.
[[nodiscard]] Result<std::shared_ptr<CallCredentials>> plan_credentials(
    const Policy& given, const ConfinedPolicy& confined, const std::vector<std::string>& environment,
    protocol::Plan& plan);

}  // namespace cordon::credentials
