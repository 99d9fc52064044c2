#pragma once

#include <string>
#include <vector>

#include "launcher/protocol/plan.hpp"
#include "launcher/windows/access_list.hpp"

namespace cordon::launcher {

/// The token for one command, and what it takes on disk. Must outlive the command's whole job: the destructor
/// revokes every entry but the workspace's.
class Confinement {
 public:
  Confinement() = default;
  Confinement(const Confinement&) = delete;
  Confinement& operator=(const Confinement&) = delete;
  ~Confinement();

  /// Changes no access list of the user's before the token has passed the canary. Adds the temp directory to
  /// the plan's environment.
  [[nodiscard]] Result<> establish(protocol::Plan& plan);
  [[nodiscard]] const base::Descriptor& token() const { return token_; }

 private:
  [[nodiscard]] Result<> allow_for_this_call(const std::string& root);
  [[nodiscard]] Result<> hold(const std::string& path, bool with_subdirectories);

  std::string call_sid_;
  base::Descriptor token_;
  std::vector<AccessList> granted_;
  std::vector<base::Descriptor> held_;
  std::string temp_;
};

}  // namespace cordon::launcher
