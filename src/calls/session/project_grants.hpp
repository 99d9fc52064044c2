#pragma once

#include <string>
#include <vector>

#include "calls/report/json.hpp"
#include "cordon/session.hpp"

namespace cordon::session {

/// The grants that a person has kept for one workspace. Each is a file in the state directory, so adding and
/// revoking need no lock.
class ProjectGrants {
 public:
  ProjectGrants(const std::string& state_directory, const std::string& workspace, std::string target);

  struct Listing {
    /// Oldest first.
    std::vector<ProjectGrant> grants;
    /// A sentence for each file that could not be read.
    std::vector<std::string> problems;
  };
  [[nodiscard]] Listing list() const;
  /// `call` has the policy that the grant widens. Returns the new grant's id.
  [[nodiscard]] Result<std::string> add(const CallPolicy& call, const Widening& widening) const;
  /// Takes an id or `all`, and returns how many it has ended. Works on a damaged one too.
  [[nodiscard]] Result<std::size_t> revoke(const std::string& id) const;

  /// Widens the call's policy by those that are in force under it.
  [[nodiscard]] Result<> apply_to(CallPolicy& call) const;

 private:
  [[nodiscard]] std::vector<std::string> ids() const;

  std::string target_;
  /// With the target before it, if there is one.
  std::string workspace_;
  std::string state_directory_;
  /// Empty if there is no state directory.
  std::string directory_;
};

[[nodiscard]] report::Json to_json(const ProjectGrant& grant);

}  // namespace cordon::session
