#include "execution/sandbox/launcher_process.hpp"

#include <tuple>

#include "base/process.hpp"
#include "base/text.hpp"
#include "base/windows/pipes.hpp"
#include "cordon/classify.hpp"
#include "execution/sandbox/planning.hpp"
#include "execution/status/launcher_argv.hpp"

namespace cordon::sandbox {

Result<protocol::Status> run_launcher(const protocol::Plan& given, const Command& command,
                                      const LauncherHooks& hooks, Standby* /*standby*/) {
  if (!command.terminal.empty()) return fail(codes::usage, "a terminal cannot be given on Windows");
  protocol::Plan plan = given;
  const std::string& launcher = plan.host.launcher;
  // After the output and the errors.
  constexpr int reports = 2;
  std::array<base::Pipe, 3> pipes;
  for (base::Pipe& pipe : pipes) pipe = CORDON_TRY(base::make_pipe());
  const base::Pipe instructions = CORDON_TRY(base::make_pipe());
  plan.host.status_descriptor = pipes[reports].write.get();
  plan.host.instruction_descriptor = instructions.read.get();
  win::Inbox inbox = CORDON_TRY(win::Inbox::open());
  std::expected<base::Process, int> process =
      base::Process::spawn({.argv = launcher_argv(plan),
                            .directory = command.directory,
                            .environment = command.environment,
                            .descriptors = {command.input, pipes[0].write.get(), pipes[1].write.get(),
                                            pipes[reports].write.get(), instructions.read.get()}});
  if (!process) return std::unexpected(classify_spawn_failure(launcher, command.directory, process.error()));
  for (int source = 0; source <= reports; ++source) {
    pipes.at(source).write.reset();
    inbox.add(source, std::move(pipes.at(source).read));
  }
  const std::stop_callback on_stop(command.stop, [&] {
    std::ignore = base::write_all(instructions.write.get(), protocol::encode(protocol::Cancel{}));
  });

  protocol::Status status;
  protocol::MessageReader<protocol::Report> reader;
  const auto receive = [&](const win::Inbox::Piece& piece) {
    if (piece.source != reports) {
      const auto& consume = piece.source == 0 ? hooks.on_output : hooks.on_error;
      if (consume && !piece.bytes.empty()) consume(piece.bytes);
      return;
    }
    reader.add(piece.bytes);
    while (const std::optional<protocol::Report> report = reader.next()) {
      status.apply(*report);
      if (hooks.on_progress && status.features && !status.ending && !status.failure)
        hooks.on_progress(status);
    }
  };
  const std::array awaited{win::handle_of(process->id()), inbox.ready()};
  for (DWORD woken = 0;
       (woken = WaitForMultipleObjects(awaited.size(), awaited.data(), FALSE, INFINITE)) != WAIT_OBJECT_0;) {
    if (woken == WAIT_FAILED) return win::failure("wait for", launcher);
    if (const std::optional<win::Inbox::Piece> piece = inbox.take(0)) receive(*piece);
  }
  while (const std::optional<win::Inbox::Piece> piece = inbox.take_rest()) receive(*piece);

  if (status.failure) return std::unexpected(*status.failure);
  if (status.ending) return status;
  return fail(codes::sandbox_unavailable,
              base::concat(base::quote(launcher), " ended without a verdict",
                           status.features ? "; the command may have run in part" : ""));
}

}  // namespace cordon::sandbox
