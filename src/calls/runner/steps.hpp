#pragma once

#include "cordon/runner.hpp"

// For the front ends that list and undo a workspace's steps without a session.

namespace cordon::runner {

/// Takes a setup that has a config and a workspace, and perhaps a target or an environment. The workspace
/// need not exist, since it may be the very thing that was deleted.
[[nodiscard]] Result<Runner> for_steps(RunnerSetup setup);

/// For `UndoRequest::paths`. Resolves all but the last component, which may be a link that is to be restored.
/// A relative path starts at `directory`, or else at the workspace.
[[nodiscard]] Result<std::string> path_to_restore(const Runner& runner, const std::string& given,
                                                  const std::string& directory = {});

}  // namespace cordon::runner
