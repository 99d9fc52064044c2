// usage: embed PROGRAM [ARG]...
// Runs a command under the user's config. If it fails after a refusal, asks on stdin whether to run it again.
#include <cordon/runner.hpp>
#include <iostream>

cordon::Answer ask(const cordon::Escalation& request, const std::stop_token& /*withdrawn*/) {
  std::cout << cordon::render_prompt(request) << "Allow once? [y/N] " << std::flush;
  std::string reply;
  std::getline(std::cin, reply);
  return reply == "y" ? cordon::Answer::allow_once : cordon::Answer::reject;
}

int report(const cordon::Error& error) {
  std::cerr << error.code << ": " << error.message << "\n";
  return 125;
}

int main(int argc, char** argv) {
  const auto runner = cordon::Runner::create({.workspace = ".", .new_session = true});
  if (!runner) return report(runner.error());

  const auto result =
      runner->run({.argv = {argv + 1, argv + argc}},
                  {.asking = {.answerer = ask}, .offer_retry = [](const auto&) { return true; }});
  if (!result) return report(result.error());
  if (result->no_retry) return report(*result->no_retry);
  std::cout << result->output.text;
  std::cerr << result->error.text;
  return result->outcome.exit_code.value_or(1);
}
