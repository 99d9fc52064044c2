#include "execution/sandbox/launcher_process.hpp"

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/sandbox/planning.hpp"
#include "execution/sandbox/posix/started_launcher.hpp"
#include "execution/status/launcher_argv.hpp"

namespace cordon::sandbox {
namespace {

using Started = std::shared_ptr<StartedLauncher>;

Started take_waiting(Standby& standby, const Command& command) {
  const std::scoped_lock lock(standby.mutex);
  if (standby.environment != command.environment) return nullptr;
  return std::move(standby.launcher);
}

Result<Started> spawn_with_plan(protocol::Plan plan, const Command& command) {
  // Other users can read a command line.
  const StartedLauncher::Wiring wiring{.takes_request = plan.path_count() > protocol::few_paths ||
                                                        !plan.files.home.copies.empty() ||
                                                        !plan.network.authority_directory.empty(),
                                       .credentials = plan.network.credentials_descriptor,
                                       .loopback = plan.network.loopback_descriptor};
  StartedLauncher::Numbers().add_to(plan);
  Started started = CORDON_TRY(StartedLauncher::spawn(
      {.argv = wiring.takes_request ? std::vector{plan.host.launcher} : launcher_argv(plan),
       .directory = command.directory,
       .environment = command.environment,
       .descriptors = {command.input},
       .terminal = command.terminal},
      wiring));
  if (!wiring.takes_request || started->send_request(plan, ".")) return started;
  return fail(codes::sandbox_unavailable, base::quote(plan.host.launcher) + " did not take the policy");
}

void replenish(Standby& standby, const std::string& launcher, const Command& command) {
  const std::scoped_lock lock(standby.mutex);
  if (standby.launcher && standby.environment == command.environment) return;
  standby.environment = command.environment;
  standby.launcher =
      StartedLauncher::spawn({.argv = {launcher}, .directory = "/", .environment = command.environment},
                             {.takes_request = true})
          .value_or(nullptr);
}

/// Gives `plan` to the launcher that `standby` holds if that one fits, and otherwise to a new one. Then
/// starts one for next time. `standby` may be null.
Result<Started> start_launcher(protocol::Plan plan, const Command& command, Standby* standby) {
  // A waiting launcher already has its descriptors and its environment.
  if (standby == nullptr || command.input >= 0 || !command.terminal.empty() || !command.environment ||
      plan.network.credentials_descriptor >= 0 || plan.network.loopback_descriptor >= 0)
    return spawn_with_plan(std::move(plan), command);

  StartedLauncher::Numbers().add_to(plan);
  Started started = take_waiting(*standby, command);
  const bool fits = started && !started->process.has_ended() && base::is_absolute(command.directory) &&
                    base::can_enter_directory(command.directory);
  if (!fits || !started->send_request(plan, command.directory))
    started = CORDON_TRY(spawn_with_plan(plan, command));
  replenish(*standby, plan.host.launcher, command);
  return started;
}

}  // namespace

Result<protocol::Status> run_launcher(const protocol::Plan& plan, const Command& command,
                                      const LauncherHooks& hooks, Standby* standby) {
  const Started started = CORDON_TRY(start_launcher(plan, command, standby));
  const std::stop_callback on_stop(command.stop, [&] { started->instruct(protocol::Cancel{}); });
  LauncherFollower follower(started, hooks, tidies_up(plan));
  while (follower.attend()) {
  }
  Result<protocol::Status> status = follower.finish(plan.host.launcher);
  if (started->process.id() > 0) reap_in_background(std::move(started->process));
  return status;
}

}  // namespace cordon::sandbox
