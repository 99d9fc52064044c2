#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/process.hpp"
#include "execution/credentials/call_credentials.hpp"
#include "execution/credentials/linux/workers.hpp"
#include "policy/reach.hpp"

namespace cordon::credentials {

using Strings = std::vector<std::string>;

/// A use of a key that the credential `git` does not cover.
struct OtherUse {
  /// Completes "use your key to".
  std::string effect;
  /// Why it is not covered.
  std::string reason;
  /// Names it in `allow_commands`, after `policy::key_use_command`. Empty: a yes is for this use alone.
  std::string name;
};

/// What the services of one call share. Thread-safe once it has started.
class Broker {
 public:
  Broker(Policy given, const protocol::Plan& plan);
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;
  ~Broker();

  [[nodiscard]] const Policy& policy() const { return policy_; }
  /// The program `cordon`.
  [[nodiscard]] const std::string& program() const { return program_; }
  [[nodiscard]] Result<policy::Reach> reach();

  /// Makes the call's directory, which the command can read, unless that has been done.
  [[nodiscard]] Result<> prepare(protocol::Plan& plan);
  [[nodiscard]] const std::string& directory() const { return directory_; }
  [[nodiscard]] std::string file(std::string_view name) const;
  /// Serves a socket in that directory, which the plan lets the command use. Returns its path.
  [[nodiscard]] Result<std::string> listen(std::string_view name, protocol::Plan& plan,
                                           std::function<void(base::Descriptor)> serve);

  /// Starts `cordon ARGUMENTS` where it can write nothing, and read no more than the command.
  [[nodiscard]] Result<base::Process> start_confined(const Strings& arguments, std::vector<int> descriptors,
                                                     bool has_network) const;
  /// Runs one of the user's programs unconfined, if no command can have changed it, and returns its output.
  /// `request.environment` holds changes: NAME=VALUE, or NAME alone to remove it.
  [[nodiscard]] Result<std::string> run(base::SpawnRequest request);

  /// Asks, unless the answer is known, and reports a no.
  [[nodiscard]] bool permit(const OtherUse& use);
  /// Drops one that comes once the command has ended, since that is why things then fail.
  void note(const std::string& text);
  void pass_on_note(const std::string& text);
  void deny(const std::string& operation, const std::string& path);
  void tell(const CredentialUse& use) const;
  void add_to(SandboxFacts& facts) const;

  Listeners listeners;
  Workers workers;

 private:
  [[nodiscard]] bool ask(const OtherUse& use, const std::string& pattern);

  const Policy policy_;
  const std::string program_;
  protocol::Plan confinement_;
  std::string directory_;
  base::Descriptor directory_lock_;

  std::once_flag has_reach_;
  std::optional<Result<policy::Reach>> reach_;

  /// One question is open at a time.
  std::mutex asking_;
  Strings allowed_;
  std::map<std::string, std::chrono::steady_clock::time_point> declined_;
  int noes_in_a_row_ = 0;

  mutable std::mutex mutex_;
  Strings notes_;
  std::vector<Denial> denials_;
};

/// Invalid if nobody listens there. The path may be of any length.
[[nodiscard]] base::Descriptor connect_to(const std::string& path);
/// For `protocol::EnvironmentRules`: gives git a setting, KEY=VALUE, that outranks its files.
[[nodiscard]] std::string git_setting(std::string setting);

}  // namespace cordon::credentials
