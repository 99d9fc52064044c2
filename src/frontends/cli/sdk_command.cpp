#include <tuple>

#include "base/result.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"
#include "frontends/cli/step_flags.hpp"
#include "frontends/rpc/standard_streams.hpp"
#include "frontends/sdk/server.hpp"

// `cordon sdk KIND [FLAGS]`, which the npm package starts. The kind is `model` for a sandbox object, `run`
// for the calls of `cordon run`, `steps` for those of `cordon undo`, or `settings`, which only prints the
// table.

namespace cordon::cli {
namespace {

/// Gives whether the client has made any call.
Result<bool> serve_package(sdk::Service& service) {
  sdk::Server server(service, print_to_peer);
  const auto receive = [&](std::string_view bytes) { server.receive(bytes); };
  CORDON_TRY(rpc::read_standard_input(receive, service.runner.config().grace));
  return server.was_used();
}

Result<> serve_for_a_model(RunnerSetup setup) {
  const bool is_new = !setup.session;
  setup.config->provider.keep_launcher_ready = true;
  const Runner runner = CORDON_TRY(runner_for_server(std::move(setup)));
  const Result<bool> was_used = [&]() -> Result<bool> {
    const std::unique_ptr<sdk::Service> service = CORDON_TRY(sdk::Service::for_a_model(runner));
    tell_if_home_is_open(runner);
    return serve_package(*service);
  }();
  if (is_new && !was_used.value_or(false))
    std::ignore = Session::remove(runner.config(), runner.session()->id());
  return was_used ? Result<>() : std::unexpected(was_used.error());
}

}  // namespace

Result<int> sdk_main(Arguments arguments) {
  const std::string kind = arguments.empty() ? "" : arguments[0];
  if (kind == "settings") {
    print_json(sdk::list_settings());
    return 0;
  }
  if (kind != "model" && kind != "run" && kind != "steps")
    return fail(codes::usage, "cordon's npm package starts this command itself");
  PolicyFlags policy{.front_end =
                         kind == "model" ? config::FrontEnd::server : config::FrontEnd::command_line};
  ProjectFlags project;
  bool json = false;
  Parser parser("cordon sdk", "Serves cordon's npm package over stdio.", "");
  parser.flag("--json", json, "Print a failure to start as JSON");
  if (kind == "steps") {
    project.declare(parser);
  } else {
    policy.declare(parser);
    policy.declare_target(parser);
    policy.declare_session(parser, "Use this session's policy and log");
    policy.declare_answerers(parser, "Put requests to this program if the client passes");
  }
  if (CORDON_TRY(parser.parse(arguments.subspan(1))) == Parser::Parsed::help_shown) return 0;

  if (kind == "model") {
    CORDON_TRY(serve_for_a_model(CORDON_TRY(policy.setup())));
    return 0;
  }
  const Result<Runner> runner =
      kind == "steps" ? project.runner() : Runner::create(CORDON_TRY(policy.setup()));
  sdk::Service service(CORDON_TRY(runner));
  CORDON_TRY(serve_package(service));
  return 0;
}

}  // namespace cordon::cli
