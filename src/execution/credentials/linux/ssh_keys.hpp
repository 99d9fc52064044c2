#pragma once

#include <mutex>
#include <optional>

#include "execution/credentials/linux/broker.hpp"
#include "execution/credentials/remotes.hpp"
#include "execution/key_filter/agent_filter.hpp"

namespace cordon::credentials {

/// Whether the user's ssh config depends on something that commands can write, or names such a thing.
[[nodiscard]] bool ssh_could_run_planted_code(const policy::Reach& reach);

/// The command's SSH_AUTH_SOCK. Each connection gets a confined filter, and this decides what that may have
/// signed.
class SshKeys {
 public:
  SshKeys(Broker& broker, const GitSettings& git) : broker_(broker), git_(git) {}

  /// Does nothing for a user who has no keys, or who has allowed their agent's own socket.
  [[nodiscard]] Result<> offer(const Strings& environment, protocol::Plan& plan);

 private:
  /// A remote, as the user's ssh config has it.
  struct Destination {
    std::string user;
    /// As known_hosts spells it.
    std::string name;
    Strings known_hosts;
  };

  void serve(base::Descriptor client);
  [[nodiscard]] Result<std::vector<base::Descriptor>> connect_to_agents();
  [[nodiscard]] Strings ssh_options(const policy::Reach& reach);
  void look_up(const Remote& remote, Strings argv, const policy::Reach& reach);
  [[nodiscard]] Result<> start_own_agent(const policy::Reach& reach);
  void load_key_files(const policy::Reach& reach);
  [[nodiscard]] bool holds_key(const Destination& destination, const std::string& host_key);
  [[nodiscard]] bool permit_login(const key_filter::KeyUse& use);
  [[nodiscard]] bool permit(const key_filter::KeyUse& use);

  Broker& broker_;
  const GitSettings& git_;

  /// The rest is settled at the first connection.
  std::mutex mutex_;
  std::optional<Result<>> settled_;
  std::vector<Destination> destinations_;
  Strings key_files_;
  Strings users_agents_;
  std::string own_directory_;
  /// Our agent ends when this is closed.
  base::Descriptor lifeline_;
  std::optional<base::Process> own_agent_;
};

}  // namespace cordon::credentials
