#pragma once

#include "execution/credentials/linux/web_logins.hpp"
#include "execution/credentials/remotes.hpp"

namespace cordon::credentials {

/// The part of the credential `git` that goes over HTTPS. Each tool is told of the proxy in its own settings,
/// so no other program's traffic changes. Each does nothing for a user who has no such login.
struct ToolLogins {
  /// For the remotes' hosts, but for those that one of `named` serves.
  [[nodiscard]] Result<> offer_git(const GitSettings& git, const std::vector<Credential>& named) const;
  [[nodiscard]] Result<> offer_gh() const;
  [[nodiscard]] Result<> offer_npm() const;

  Broker& broker;
  WebLogins& web;
  protocol::Plan& plan;
};

}  // namespace cordon::credentials
