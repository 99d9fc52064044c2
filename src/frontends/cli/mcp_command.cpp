#include <tuple>

#include "base/result.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"
#include "frontends/mcp/server.hpp"
#include "frontends/rpc/standard_streams.hpp"
#include "policy/config/agent_profiles.hpp"

namespace cordon::cli {
namespace {

using namespace std::chrono_literals;

/// Lets requests that were piped in be answered. Clients wait longer than this before they send a signal.
constexpr auto time_to_finish = 1s;

constexpr const char* mcp_examples = R"(Examples:
  cordon mcp --workspace ~/app       a new session, whose id goes to stderr
  cordon mcp --mode read-only        every change needs an approval
  cordon mcp --in podman:dev         commands and files are in that container
  cordon mcp --session ID            carry on a session; flags can only narrow it)";

Result<int> serve(const Runner& runner) {
  const std::unique_ptr<Toolbox> toolbox = CORDON_TRY(Toolbox::over(runner));
  tell("session " + runner.session()->id());
  tell_if_home_is_open(runner);
  mcp::Server server(mcp::service_of(*toolbox, CORDON_VERSION), print_to_peer);
  const auto receive = [&](std::string_view bytes) { server.receive(bytes); };
  const rpc::Parting parting = CORDON_TRY(rpc::read_standard_input(receive, runner.config().grace));
  // Ends a last line that has no ending.
  if (parting == rpc::Parting::end_of_input) server.receive("\n");
  server.finish(parting == rpc::Parting::end_of_input ? time_to_finish : 0s);
  toolbox->stop_jobs();
  return 0;
}

EventNumber count_events(const Runner& runner) {
  const Result<SessionStatus> status = runner.session()->status(runner.config());
  return status ? status->events : EventNumber(-1);
}

}  // namespace

Result<int> mcp_main(Arguments arguments) {
  PolicyFlags flags{.front_end = config::FrontEnd::server};
  std::optional<std::string> client;
  Parser parser("cordon mcp", "Serves a sandboxed shell and editor to an MCP client over stdio.",
                mcp_examples);
  flags.declare(parser);
  flags.declare_target(parser);
  parser.heading(headings::guards);
  parser.option("--agent", "NAME", client, "Protect the settings of this client, such as claude");
  flags.declare_session(parser, "Use this session's policy and log (default: a new session)");
  flags.declare_answerers(parser, "Put requests to this program if the client cannot ask");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;

  RunnerSetup setup = CORDON_TRY(flags.setup());
  if (client)
    setup.agent = AgentChoice{.profile = CORDON_TRY(config::agent_profile(*setup.config, *client)),
                              .runs_inside = false};
  setup.config->provider.keep_launcher_ready = true;
  const Runner runner = CORDON_TRY(runner_for_server(std::move(setup)));
  if (flags.session) return serve(runner);

  const EventNumber events = count_events(runner);
  Result<int> status = serve(runner);
  // Clients start a server just to see what it is; such a session has nothing to keep.
  if (count_events(runner) == events) std::ignore = Session::remove(runner.config(), runner.session()->id());
  return status;
}

}  // namespace cordon::cli
