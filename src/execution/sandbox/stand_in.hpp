#pragma once

#include <memory>
#include <string>

#include "execution/sandbox/launcher_process.hpp"

namespace cordon::sandbox {

/// Runs commands with this process in their place before its own caller. They get its directory, variables,
/// process group and descriptors; its signals are passed on, and it stops when they do. It must have only one
/// thread when one starts.
class StandIn {
 public:
  StandIn() = default;
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn() { wait_for_launcher(); }

  /// Lets `launcher` load while the plan is being made. `captures`: the next run will take both streams.
  /// `expects_namespaces`: it will probably have namespaces of its own, which can be made meanwhile too.
  void start_ahead(const std::string& launcher, bool captures, bool expects_namespaces);

  /// Fills in `plan.host`. A stream without a hook stays this process's own. The result has `ending`.
  [[nodiscard]] Result<protocol::Status> run(protocol::Plan& plan, const LauncherHooks& hooks);
  /// The launcher may still be tidying up when `run` returns.
  void wait_for_launcher();

  /// The exit status that stands for `ending`. If a signal ended the command, it ends this process too.
  [[nodiscard]] static int pass_on(const protocol::Ending& ending);

  /// End the command when this process's parent is gone.
  bool dies_with_parent = false;
  /// If not empty, the launcher is started by this name, since its own no longer leads to it.
  std::string launcher_alias;

 private:
  std::shared_ptr<StartedLauncher> waiting_;
  std::shared_ptr<StartedLauncher> running_;
};

}  // namespace cordon::sandbox
