#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/report/json.hpp"
#include "calls/session/project_layer.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"

namespace cordon::cli {

Result<int> confine_main(Arguments arguments) {
  PolicyFlags flags;
  bool announce = false;
  std::vector<std::string> passed;
  std::vector<std::string> argv;
  Parser parser("cordon confine",
                "Prints an argv that runs the command confined, and what it promises, as JSON.\n"
                "An argv cannot ask, save steps for undo, make a dry run, or carry a credential or a rule on "
                "commands; 'cordon run' can.",
                "Example:\n  cordon confine --mode read-only -- bash -c 'git status'");
  flags.declare(parser);
  parser.flag("--announce", announce, "Have a failed run print its observed refusals, and match those lines");
  parser.option("--pass-descriptor", "N", passed,
                "Let the command inherit this pipe or socket pair; repeatable");
  parser.command(argv);
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;

  RunnerSetup setup = CORDON_TRY(flags.setup());
  ProviderSettings provider = setup.config->provider;
  provider.announce_refusals = announce;
  for (const std::string& text : passed) {
    provider.passed_descriptors.push_back(base::parse_number<int>(text).value_or(0));
    if (provider.passed_descriptors.back() < 3)
      return fail(codes::usage, "--pass-descriptor needs a number above 2, not " + base::quote(text));
  }
  const Runner runner = CORDON_TRY(Runner::create(std::move(setup)));
  const CallPolicy call = CORDON_TRY(runner.policy());
  std::ranges::for_each(session::notes_on_project(call), tell);
  const ConfinedPolicy policy = CORDON_TRY(ConfinedPolicy::from(call.policy));
  const ConfinedArgv confined = CORDON_TRY(Provider(provider).confine(argv, policy));
  print_json(report::to_json(confined, policy.policy()));
  return 0;
}

}  // namespace cordon::cli
