#include <thread>

#include "base/result.hpp"
#include "base/secret_names.hpp"
#include "base/text.hpp"
#include "cordon/shell.hpp"
#include "execution/environment/environment.hpp"
#include "execution/shell/native_shell.hpp"
#include "execution/shell/output_buffer.hpp"

namespace cordon {

ShellExecutor::ShellExecutor(std::shared_ptr<Environment> environment, ShellSettings settings)
    : environment_(std::move(environment)),
      settings_(std::move(settings)),
      spills_(std::make_shared<shell::SpillDirectory>(environment_)) {
  if (settings_.program.empty()) settings_.program = shell::default_shell();
}

Result<> ShellExecutor::check_can_serve(const Policy& policy) const {
  if (confines() || policy.mode == Mode::danger_full_access) return {};
  return fail(codes::sandbox_unavailable, base::concat("the mode is ", to_string(policy.mode),
                                                       ", and the plain executor cannot confine"));
}

Result<Command> ShellExecutor::prepare(const Policy& policy, std::string_view script,
                                       std::string_view directory) const {
  CORDON_TRY(check_can_serve(policy));
  if (base::trimmed(script).empty()) return fail(codes::usage, "the command is empty");
  if (script.contains('\0')) return fail(codes::usage, "the command holds a NUL byte");
  if (script.size() > shell::max_argument_bytes()) {
    return fail(
        codes::command_too_long,
        base::concat("the command is ", std::to_string(script.size()), " bytes and the kernel allows ",
                     std::to_string(shell::max_argument_bytes()), "; write it to a file and run that"));
  }
  const std::shared_ptr<Machine> machine = environment_->machine();
  std::string start = CORDON_TRY(machine->working_directory(std::string(directory), policy.workspace));
  const MachineFacts facts = CORDON_TRY(machine->facts());
  return Command{.argv = shell::script_argv(settings_.program, script),
                 .directory = std::move(start),
                 .environment = without_secrets(facts.environment, settings_.secrets),
                 .timeout = settings_.timeout,
                 .grace = settings_.grace};
}

Result<ShellResult> ShellExecutor::run(const Policy& policy, Command command, std::string_view input) {
  CORDON_TRY(check_can_serve(policy));
  shell::OutputBuffer output(settings_.output, spills_);
  shell::OutputBuffer error(settings_.output, spills_);
  command.on_output = [&, observe = std::move(command.on_output)](Stream stream, std::string_view bytes) {
    (stream == Stream::output ? output : error).append(bytes);
    if (observe) observe(stream, bytes);
  };

  base::Pipe pipe;
  std::jthread feeder;
  if (!input.empty()) {
    pipe = CORDON_TRY(base::make_pipe());
    command.input = pipe.read.get();
    feeder = std::jthread([input, end = std::move(pipe.write)](const std::stop_token& stop) mutable {
      shell::feed(end.get(), input, stop, /*patient=*/true);
      end.reset();
    });
  }
  Outcome outcome = CORDON_TRY(environment_->run(policy, command));
  output.close();
  error.close();
  return ShellResult{std::move(outcome), output.take(), error.take()};
}

}  // namespace cordon
