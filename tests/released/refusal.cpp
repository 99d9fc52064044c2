// usage: refusal PROGRAM [ARG]...
// Runs a command that may write only the current directory and the temp area, and lists what was refused.
#include <cordon/command.hpp>
#include <cstdio>

int main(int argc, char** argv) {
  cordon::Provider provider;
  const cordon::Policy policy{.mode = cordon::Mode::workspace_write, .workspace = "."};
  cordon::Command command{.argv = {argv + 1, argv + argc}};
  command.on_output = [](cordon::Stream stream, std::string_view bytes) {
    std::fwrite(bytes.data(), 1, bytes.size(), stream == cordon::Stream::output ? stdout : stderr);
  };

  const cordon::Result<cordon::Outcome> outcome = cordon::run_command(provider, policy, command);
  if (!outcome) {
    std::fprintf(stderr, "%s: %s\n", outcome.error().code.c_str(), outcome.error().message.c_str());
    return 125;
  }
  // A path is the command's own bytes: escape it before it goes into a prompt or a log.
  for (const cordon::Denial& denial : outcome->sandbox.denials) {
    if (!denial.benign) std::printf("refused: %s %s\n", denial.operation.c_str(), denial.path.c_str());
  }
  return outcome->exit_code.value_or(128 + outcome->signal.value_or(0));
}
