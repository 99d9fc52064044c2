#include "execution/sandbox/posix/started_launcher.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "cordon/classify.hpp"
#include "execution/sandbox/planning.hpp"

namespace cordon::sandbox {
namespace {

using Started = std::shared_ptr<StartedLauncher>;

Result<Started> spawn_launcher(std::vector<std::string> argv, const Command& command,
                               base::Pipe briefing = {}) {
  base::Pipe output = CORDON_TRY(base::make_pipe());
  base::Pipe errors = CORDON_TRY(base::make_pipe());
  base::Pipe records = CORDON_TRY(base::make_pipe());
  base::Pipe cancel = CORDON_TRY(base::make_pipe());
  base::SpawnRequest request{.argv = std::move(argv),
                             .directory = command.directory,
                             .environment = command.environment,
                             .descriptors = {command.input, output.write.get(), errors.write.get(),
                                             records.write.get(), cancel.read.get()},
                             .terminal = command.terminal};
  if (briefing.read) request.descriptors.push_back(briefing.read.get());
  std::expected<base::Process, int> process = base::Process::spawn(request);
  if (!process)
    return std::unexpected(classify_spawn_failure(request.argv[0], command.directory, process.error()));
  return std::make_shared<StartedLauncher>(StartedLauncher{std::move(output.read), std::move(errors.read),
                                                           std::move(records.read), std::move(cancel),
                                                           std::move(briefing), *std::move(process)});
}

Started take_waiting(Standby& standby, const Command& command) {
  const std::scoped_lock lock(standby.mutex);
  if (standby.environment != command.environment) return nullptr;
  return std::move(standby.launcher);
}

/// The launcher does nothing with a part of a briefing.
bool brief(StartedLauncher& waiting, const protocol::Plan& plan, const std::string& directory) {
  if (waiting.process.has_ended() || !base::is_absolute(directory) || !base::can_enter_directory(directory))
    return false;
  protocol::Record words = protocol::to_arguments(plan);
  words.insert(words.begin(), directory);
  const std::string bytes = protocol::encode(words);
  const int pipe = waiting.briefing.write.get();
  return fcntl(pipe, F_SETFL, O_NONBLOCK) == 0 &&
         write(pipe, bytes.data(), bytes.size()) == std::ssize(bytes);
}

void replenish(Standby& standby, const std::string& launcher, const Command& command) {
  const std::scoped_lock lock(standby.mutex);
  if (standby.launcher && standby.environment == command.environment) return;
  Result<base::Pipe> briefing = base::make_pipe();
  if (!briefing) return;
  standby.environment = command.environment;
  standby.launcher =
      spawn_launcher({launcher, std::string(protocol::standby_flag)},
                     {.directory = "/", .environment = command.environment}, *std::move(briefing))
          .value_or(nullptr);
}

}  // namespace

Result<Started> start_launcher(const std::string& launcher, protocol::Plan plan, const Command& command,
                               Standby* standby) {
  plan.status_descriptor = 3;
  plan.cancel_descriptor = 4;
  // A waiting launcher already has its streams and its environment.
  if (standby == nullptr || command.input >= 0 || !command.terminal.empty() || !command.environment)
    return spawn_launcher(launcher_argv(launcher, plan), command);

  Started started = take_waiting(*standby, command);
  if (!started || !brief(*started, plan, command.directory))
    started = CORDON_TRY(spawn_launcher(launcher_argv(launcher, plan), command));
  replenish(*standby, launcher, command);
  return started;
}

}  // namespace cordon::sandbox
