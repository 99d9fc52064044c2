#include <unistd.h>

#include <set>

#include "base/descriptor.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/undo/summary.hpp"
#include "frontends/agent/confined_agent.hpp"
#include "frontends/agent/prompt_hook.hpp"
#include "frontends/cli/asking_terminal.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/explanation.hpp"
#include "frontends/cli/foreground.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"
#include "policy/config/agent_profiles.hpp"

namespace cordon::cli {
namespace {

constexpr const char* agent_examples = R"(Examples:
  cordon agent claude
  cordon agent codex --preset strict          hide credentials, and reach only its vendor
  cordon agent gemini --write ../lib -- -p 'fix the build')";

/// For an agent's hook, inside the sandbox. There is no such program: the watch takes the attempt for a mark.
int mark_prompt() {
  constexpr std::size_t max_input_bytes = std::size_t{64} << 20;
  constexpr const char* mark = "/cordon-prompt";
  if (const auto prompt = agent::prompt_in(base::read_all(STDIN_FILENO, max_input_bytes).value_or("")))
    execl(mark, mark, prompt->c_str(), nullptr);
  return 0;
}

/// By session, since the steps of another agent can lie between this one's.
void tell_of_changes(const Changes& changes, const Runner& runner) {
  if (changes.dry_run) return;
  if (!changes.step) return tell(changes.complete ? "no files changed" : "no changes were saved");
  const std::string session = runner.session()->id();
  tell(base::concat(undo::describe_counts(changes), "; 'cordon undo --session ", session,
                    "' takes that back"));
  std::vector<Step> steps = runner.history({.session = session}).value_or(std::vector<Step>());
  std::erase_if(steps, [](const Step& step) { return step.undone || step.prompt == 0; });
  const auto [first, last] = std::ranges::minmax_element(steps, {}, &Step::prompt);
  if (!steps.empty() && first->prompt != last->prompt)
    tell("add --prompt to take back only what it did for " + base::quote(last->prompt_text));
}

void tell_what_is_off(const SandboxFacts& facts, const Policy& policy) {
  if (facts.evidence != Evidence::standard_error) return;
  const bool is_seatbelt = facts.backend == "seatbelt";
  tell(is_seatbelt    ? "only Linux gives cordon a watch, so:"
       : policy.watch ? "this host gives cordon no watch ('cordon doctor' says why), so:"
                      : "the watch is off, so:");
  tell("  a refused write or connection just fails, with no question and no report");
  tell(base::concat("  its settings, and git's hooks and config, are ",
                    facts.backend == "landlock" ? "not protected"
                    : is_seatbelt ? "read-only if they exist, but it may find a way to make new ones"
                                  : "read-only if they exist, but new ones can be made"));
  if (base::contains(facts.notes, rules_are_off)) tell("  rules on commands are off");
  if (policy.undo) tell("  undo gets one step, at the end, which includes what you change meanwhile");
}

/// An agent that is refused tries other ways, and the first tells enough.
Outcome with_each_path_once(Outcome outcome) {
  std::set<std::string> seen;
  std::erase_if(outcome.sandbox.denials,
                [&](const Denial& denial) { return !denial.benign && !seen.insert(denial.path).second; });
  return outcome;
}

void sum_up(const Outcome& outcome, agent::ConfinedAgent& confined, const Runner& runner) {
  const SandboxFacts& facts = outcome.sandbox;
  if (outcome.changes) tell_of_changes(*outcome.changes, runner);
  std::vector<std::string> allowed;
  allowed.reserve(facts.granted.write.size() + facts.granted.hosts.size());
  for (const std::string& path : facts.granted.write) allowed.push_back("writing " + base::quote(path));
  for (const std::string& host : facts.granted.hosts) allowed.push_back("reaching " + base::inert(host));
  if (!allowed.empty()) tell("allowed while it ran: " + base::join(allowed, ", "));
  for (const AllowedCommand& command : facts.allowed_commands) {
    if (!command.effect.empty())
      tell(base::concat("allowed to start, with no undo: ", command.effect, " (", command.command, ")"));
  }
  if (const std::string note = confined.finish(outcome.changes.value_or(Changes()).runs_outside);
      !note.empty())
    tell(note);
  explain(with_each_path_once(outcome), false);
  if (facts.enforcement == Enforcement::partial)
    tell("enforcement was partial; its gaps: " + base::join(facts.gaps, ", "));
}

}  // namespace

Result<int> agent_main(Arguments arguments) {
  if (arguments.size() == 1 && arguments[0] == "--mark-prompt") return mark_prompt();
  PolicyFlags flags{.front_end = config::FrontEnd::agent};
  std::string name;
  std::vector<std::string> its_arguments;
  Parser parser(
      "cordon agent",
      "Starts your installed agent in the sandbox, asks when it needs more, and saves its steps for undo.",
      agent_examples);
  parser.positional(
      "NAME", name,
      "claude, cline, codex, copilot, dsh, gemini, opencode, pi or qwen (or one from your config)");
  flags.declare(parser);
  flags.declare_answerers(parser, "Put questions to this program");
  parser.further_arguments(its_arguments);
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;

  RunnerSetup setup = CORDON_TRY(flags.setup());
  const AgentProfile profile = CORDON_TRY(config::agent_profile(*setup.config, name));
  Command command{.argv = {config::installed_program(profile)},
                  .directory = CORDON_TRY(base::current_directory()),
                  .grace = setup.config->grace,
                  .is_agent = true};
  if (command.argv[0].empty()) {
    return fail(codes::usage, base::concat("the program ", base::quote(profile.program),
                                           " is not on PATH; install it, or set `program` under [agents.",
                                           name, "] in the config"));
  }
  reveal_programs(command.argv, setup);
  base::append(command.argv, its_arguments);
  const AgentChoice choice = agent::choose(profile, *setup.config);
  setup.agent = choice;
  TerminalClaim claim;
  std::shared_ptr<Machine> connected;
  CallOptions options{.shown = {.tool = "agent", .command = name},
                      .asking = {.use_terminal = true,
                                 .held_terminal = CORDON_TRY(
                                     hold_terminal([&] { return setup; }, claim, false, false, connected))},
                      .capture = Capture::nothing,
                      .on_note = tell};
  options.asking.on_posted = tell_of_posted_question;
  for (const std::string& word : its_arguments) options.shown.command += " " + base::shell_word(word);

  const auto foreground = std::make_shared<ForegroundEnvironment>(setup.config->provider, false);
  setup.environment = foreground;
  setup.new_session = true;
  const Runner runner = CORDON_TRY(Runner::create(std::move(setup)));
  tell_if_home_is_open(runner);
  agent::ConfinedAgent confined = CORDON_TRY(agent::ConfinedAgent::prepare(choice, runner));
  confined.equip(command);
  foreground->variables = confined.variables();
  std::ranges::for_each(confined.warnings(), tell);

  command.on_facts = [is_first = true, brief = command.on_facts,
                      policy = CORDON_TRY(runner.policy()).policy](const SandboxFacts& facts) mutable {
    if (brief) brief(facts);
    if (std::exchange(is_first, false)) tell_what_is_off(facts, policy);
  };
  const Outcome outcome = CORDON_TRY(runner.run(std::move(command), std::move(options))).outcome;
  sum_up(outcome, confined, runner);
  tell("on record in session " + runner.session()->id());
  return exit_like(outcome);
}

}  // namespace cordon::cli
