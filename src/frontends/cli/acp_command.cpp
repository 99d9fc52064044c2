#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/shell/native_shell.hpp"
#include "frontends/acp/bridge.hpp"
#include "frontends/agent/confined_agent.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/foreground.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"
#include "launcher/protocol/plan.hpp"
#include "policy/config/agent_profiles.hpp"

namespace cordon::cli {
namespace {

constexpr const char* acp_examples = R"(Examples:
  cordon acp -- gemini --acp
  cordon acp --agent-state ~/.my-agent --mode read-only -- my-agent --acp)";

/// For an agent whose state was not named. It lies beside cordon's own state, which no agent may write.
Result<std::string> usual_agent_state(const std::string& program) {
  const std::optional<std::string> home = base::xdg_directory("XDG_STATE_HOME", ".local/state");
  if (!home)
    return fail(codes::usage,
                "there is no home directory for the agent's state; name one with --agent-state");
  const std::string_view name = base::name_of(program);
  if (name.find_first_not_of('.') == std::string_view::npos)
    return fail(codes::usage, base::quote(program) + " is not a program");
  const base::ResolvedPath agents = CORDON_TRY(base::resolve_path(base::child_of(*home, "cordon-agents")));
  std::string directory = base::child_of(agents.path, name);
  if (base::kind_of(directory) == base::FileKind::link)
    return fail(codes::usage, base::quote(directory) + " is a link; name the real path with --agent-state");
  return directory;
}

/// The named profile, or the program's, or else one that has only state.
Result<AgentProfile> profile_of(const std::string& program, const std::optional<std::string>& name,
                                const std::vector<std::string>& state, const Config& config) {
  AgentProfile profile{.name = std::string(base::name_of(program))};
  if (name) profile = CORDON_TRY(config::agent_profile(config, *name));
  for (const std::string& path : state) profile.state.push_back(CORDON_TRY(base::anchor_path(path)));
  if (name || !state.empty()) return profile;
  for (AgentProfile& known : CORDON_TRY(config::agent_profiles(config))) {
    if (base::name_of(known.program) == profile.name) return std::move(known);
  }
  profile.state = {CORDON_TRY(usual_agent_state(program))};
  profile.environment = {"XDG_STATE_HOME={state}"};
  return profile;
}

}  // namespace

Result<int> acp_main(Arguments arguments) {
  PolicyFlags flags{.front_end = config::FrontEnd::server};
  std::vector<std::string> agent_state;
  std::optional<std::string> name;
  Command agent{.environment = base::environment()};
  Parser parser("cordon acp", "Runs an ACP agent for an editor, and confines it and all that it asks for.",
                acp_examples);
  flags.declare(parser);
  parser.heading(headings::writing);
  parser.option(
      "--agent-state", "PATH", agent_state,
      "Where the agent keeps its state; repeatable (default: a directory that XDG_STATE_HOME names)");
  parser.option("--agent", "NAME", name,
                "Use this agent's profile (default: the one with the program's name)");
  parser.command(agent.argv);
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;

  if (shell::language() != shell::Language::bash)
    return fail(codes::usage, "'cordon acp' runs an agent's commands with bash, which this system lacks");
  RunnerSetup setup = CORDON_TRY(flags.setup());
  const AgentProfile profile = CORDON_TRY(profile_of(agent.argv[0], name, agent_state, *setup.config));
  AgentChoice choice = agent::choose(profile, *setup.config);
  choice.allows_full_access = true;
  setup.agent = choice;
  reveal_programs(agent.argv, setup);
  agent.directory = CORDON_TRY(base::current_directory());
  agent.grace = setup.config->grace;

  const Runner runner = CORDON_TRY(runner_for_server(std::move(setup)));
  tell("session " + runner.session()->id());
  tell_if_home_is_open(runner);
  std::optional<agent::ConfinedAgent> confined;
  // An agent's own sandbox is turned off only where cordon's takes its place.
  if (CORDON_TRY(runner.policy()).policy.mode != Mode::danger_full_access) {
    confined.emplace(CORDON_TRY(agent::ConfinedAgent::prepare(choice, runner))).equip(agent);
    for (const std::string& change : confined->variables())
      base::set_variable(*agent.environment, protocol::settle_change(change));
    std::ranges::for_each(confined->warnings(), tell);
  }
  const std::optional<Outcome> outcome = CORDON_TRY(acp::serve({runner, agent, print_to_peer, tell}));
  if (const std::string note = confined ? confined->finish({}) : ""; !note.empty()) tell(note);
  return outcome ? exit_like(*outcome) : 0;
}

}  // namespace cordon::cli
