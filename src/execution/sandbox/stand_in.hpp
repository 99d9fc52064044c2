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
  /// Lets `launcher` load while the plan is being made. `captures`: the next run will take both streams.
  /// `expects_namespaces`: it will probably have namespaces of its own, which can be made meanwhile too.
  void start_ahead(const std::string& launcher, bool captures, bool expects_namespaces);

  /// A stream without a hook stays this process's own. The result has `ending`.
  [[nodiscard]] Result<protocol::Status> run(protocol::Plan plan, const LauncherHooks& hooks);
  /// The launcher may still be tidying up when `run` returns. The destructor waits for that too.
  void wait_for_launcher() { ending_.reset(); }

  /// The exit status that stands for `ending`. If a signal ended the command, it ends this process too.
  [[nodiscard]] static int pass_on(const protocol::Ending& ending);

  /// End the command when this process's parent is gone.
  bool dies_with_parent = false;
  /// If not empty, the launcher is started by this name, since its own no longer leads to it.
  std::string launcher_alias;

 private:
  std::shared_ptr<StartedLauncher> waiting_;
  /// Letting go of it waits for its exit.
  std::shared_ptr<StartedLauncher> ending_;
};

}  // namespace cordon::sandbox
