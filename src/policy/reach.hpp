#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/policy.hpp"

// An approver, a credential's command and a target's client run unconfined, so nothing that commands can
// write may decide what code they run.

namespace cordon::policy {

/// Where a policy's commands can write now, or could have under workspace-write.
class Reach {
 public:
  [[nodiscard]] static Result<Reach> of(Policy policy);
  /// What a target is likely to have mounted: the current directory, its repositories, and the temp areas.
  [[nodiscard]] static Reach of_any_target();

  [[nodiscard]] const std::vector<std::string>& roots() const { return roots_; }

  /// Whether commands can change where `path` leads: it is relative, or has a link that they can replace.
  [[nodiscard]] bool redirects(std::string_view path) const;
  /// Whether they can change that, or what is there.
  [[nodiscard]] bool covers(std::string_view path) const;

  /// A file that a line for a shell names, or finds on PATH, and that they can change. Scripts are not read.
  [[nodiscard]] std::optional<std::string> covered_in(std::string_view line) const;

  /// This process's environment, less what could make `program` run their code.
  [[nodiscard]] std::vector<std::string> environment_for(const std::string& program) const;
  /// Takes a program's first bytes, and fails if they name an interpreter that commands can change.
  [[nodiscard]] Result<> check_interpreter(std::string start) const;

 private:
  std::vector<std::string> roots_;
};

}  // namespace cordon::policy
