#pragma once

#include <mutex>
#include <optional>

#include "execution/credentials/linux/broker.hpp"
#include "execution/credentials/remotes.hpp"

namespace cordon::credentials {

/// Signs git's objects with the user's gpg, which runs outside the sandbox. gpg-agent's restricted socket
/// would also decrypt, and sign any hash.
class GpgKeys {
 public:
  GpgKeys(Broker& broker, const GitSettings& git) : broker_(broker), git_(git) {}

  /// Does nothing for a user who has no keys.
  [[nodiscard]] Result<> offer(protocol::Plan& plan);

  struct Request {
    /// Otherwise it asks for the public keys.
    bool signs = false;
    std::string key;
    std::string text;
  };
  struct Reply {
    bool succeeded = false;
    /// The signature, or a home directory for gpg that has only the public keys.
    std::string output;
    std::string messages;
  };

 private:
  void serve(base::Descriptor client);
  [[nodiscard]] Reply sign(const Request& request);
  [[nodiscard]] Result<std::string> public_home();
  [[nodiscard]] std::string program();

  Broker& broker_;
  const GitSettings& git_;
  std::mutex mutex_;
  std::optional<Result<std::string>> public_home_;
};

}  // namespace cordon::credentials
