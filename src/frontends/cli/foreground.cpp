#include "frontends/cli/foreground.hpp"

#include <unistd.h>

#include "base/descriptor.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "execution/sandbox/planning.hpp"
#include "execution/sandbox/programs.hpp"
#include "execution/sandbox/run_command.hpp"

namespace cordon::cli {

void ForegroundEnvironment::start_ahead(bool captures, bool has_session) {
  const ProviderSettings& settings = provider().settings();
  const auto chain = sandbox::backend_chain(settings).value_or(std::vector<protocol::Backend>());
  stand_in_.start_ahead(sandbox::find_launcher(settings), captures,
                        !has_session && base::contains(chain, protocol::Backend::namespaces));
}

// What runs on must have neither this process's terminal nor its output streams.
Result<Outcome> ForegroundEnvironment::run_apart(const Policy& policy, Command command) {
  if (isatty(STDIN_FILENO) == 0) command.input = STDIN_FILENO;
  if (!command.on_output) {
    command.on_output = [](Stream stream, std::string_view bytes) {
      std::ignore = base::write_all(stream == Stream::output ? STDOUT_FILENO : STDERR_FILENO, bytes);
    };
  }
  return LocalEnvironment::run(policy, command);
}

Result<Outcome> ForegroundEnvironment::run(const Policy& policy, const Command& command) {
  if (command.keep_running) return run_apart(policy, command);
  const sandbox::Foreground foreground{std::bind_front(&sandbox::StandIn::run, &stand_in_), wants_verdict_,
                                       variables};
  Result<Outcome> outcome = sandbox::run_command(provider(), policy, command, &foreground);
  stand_in_.wait_for_launcher();
  return outcome;
}

int exit_like(const Outcome& outcome) {
  return sandbox::StandIn::pass_on(
      {.wait_status = base::encode_wait_status({outcome.exit_code, outcome.signal}),
       .timed_out = outcome.timed_out});
}

}  // namespace cordon::cli
