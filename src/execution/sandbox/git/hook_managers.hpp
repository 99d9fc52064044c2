#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/confined_policy.hpp"
#include "execution/sandbox/git/repository_record.hpp"
#include "launcher/protocol/messages.hpp"

namespace cordon::sandbox {

/// The hook managers that the workspace's project has, unless a command added them. A manager's hooks run
/// what its config says, and commands can edit that. So whoever passes for the manager gains no more by
/// writing the hooks, as long as each change is named.
class HookManagers {
 public:
  HookManagers(const ConfinedPolicy& confined, const RepositoryRecord& record);

  /// Whether this call, in the protected `hooks`, is a manager's work on its own files.
  [[nodiscard]] bool may_make(const protocol::Question& question, const std::string& hooks) const;
  /// The values that `core.hooksPath` may be given in this repository, if it has none.
  [[nodiscard]] std::set<std::string> hooks_paths_for(const std::string& repository) const;

 private:
  std::string repository_;
  std::vector<std::string_view> programs_;
  std::set<std::string> hooks_paths_;
};

/// Whether Git LFS is about to write one of its hooks.
[[nodiscard]] bool is_from_lfs(const protocol::Question& question);
/// Whether `text`, as the hook `name`, does nothing but start Git LFS.
[[nodiscard]] bool is_lfs_hook(std::string_view name, std::string_view text);

}  // namespace cordon::sandbox
