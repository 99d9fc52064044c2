#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "cordon/command.hpp"
#include "execution/sandbox/view_watch.hpp"
#include "execution/status/status.hpp"

namespace cordon::sandbox {

struct StartedLauncher;

/// At most one launcher that waits for a call with this environment.
struct Standby {
  std::mutex mutex;
  std::shared_ptr<StartedLauncher> launcher;
  std::optional<std::vector<std::string>> environment;
};

/// Any may be empty. With nobody to ask, the answer is no.
struct LauncherHooks {
  std::function<void(std::string_view)> on_output;
  std::function<void(std::string_view)> on_error;
  std::function<void(const protocol::Status&)> on_progress;
  protocol::QuestionHandler on_question;
  protocol::CredentialHandler on_credential_used;
  std::shared_ptr<ViewWatch> view;
};

/// Spawns the launcher for `plan` and follows it to its end. Of `command` it uses only the directory,
/// environment, input, terminal and stop token. The result has `ending`.
[[nodiscard]] Result<protocol::Status> run_launcher(const protocol::Plan& plan, const Command& command,
                                                    const LauncherHooks& hooks, Standby* standby = nullptr);

}  // namespace cordon::sandbox
