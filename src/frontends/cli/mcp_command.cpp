#include <tuple>

#include "base/result.hpp"
#include "base/text.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/session_flags.hpp"
#include "frontends/mcp/server.hpp"
#include "frontends/rpc/standard_streams.hpp"

namespace cordon::cli {
namespace {

using namespace std::chrono_literals;

/// Lets requests that were piped in be answered. Clients wait longer than this before they send a signal.
constexpr auto time_to_finish = 1s;

constexpr const char* mcp_examples = R"(Examples:
  cordon mcp --workspace ~/app       a new session, whose id goes to stderr
  cordon mcp --mode read-only        every change needs an approval
  cordon mcp --session ID            carry on a session; flags can only narrow it)";

Result<ToolboxSetup> in_new_session(const Config& config, const PolicyFlags& flags) {
  const Policy first = CORDON_TRY(flags.policy(config));
  PolicyFlags own_flags = flags;
  own_flags.preset.reset();
  const Policy without_preset = CORDON_TRY(own_flags.policy(config));
  NewSession request{.workspace = first.workspace, .settings = {.preset = flags.preset}};
  // Full access is never left to a default: a person who then selected a preset under another config would
  // change nothing, and be shown a confined mode.
  if (flags.mode || first.mode == Mode::danger_full_access) request.settings.mode = first.mode;
  const Session session = CORDON_TRY(Session::create(config, request));
  // `first` has the preset's other settings already. Laid over it again, they would undo the flags.
  Config applied = config;
  for (Preset& preset : applied.presets) {
    if (preset.name == flags.preset)
      preset.settings = {.mode = preset.settings.mode, .approval = preset.settings.approval};
  }
  const auto base = [=, preset = flags.preset](const SessionStatus& now) {
    Policy policy = now.selected_preset == preset ? first : without_preset;
    // As with a kept grant, narrowing the mode takes `--write` away.
    if (now.mode < first.mode) policy.write.clear();
    return policy;
  };
  return ToolboxSetup{config, session, [=] { return session.policy_over(applied, base); }};
}

Result<ToolboxSetup> in_given_session(const Config& config, const PolicyFlags& flags, const std::string& id) {
  const Session session = CORDON_TRY(Session::open(config, id));
  CORDON_TRY(session_policy(session, config, flags));
  const bool never_asks =
      flags.preset && CORDON_TRY(config.preset(*flags.preset)).settings.approval == ApprovalPolicy::never;
  // From here on a mode among the flags is a ceiling, so that the session can still be narrowed below it.
  const auto policy = [=, base = config.policy("")]() -> Result<CallPolicy> {
    const auto narrow = [&](Policy allowed) { return flags.apply(std::move(allowed), config); };
    CallPolicy call = CORDON_TRY(session.policy(config, base, narrow));
    if (never_asks) call.approval = ApprovalPolicy::never;
    return call;
  };
  return ToolboxSetup{config, session, policy};
}

Result<int> serve(ToolboxSetup setup) {
  setup.config.provider.keep_launcher_ready = true;
  const std::unique_ptr<Toolbox> toolbox = CORDON_TRY(Toolbox::create(setup));
  tell("session " + setup.session.id());
  mcp::Server server(mcp::service_of(*toolbox, CORDON_VERSION), print);
  const auto patience = std::chrono::ceil<std::chrono::seconds>(setup.config.grace + 5s);
  const rpc::Parting parting =
      CORDON_TRY(rpc::read_standard_input([&](std::string_view bytes) { server.receive(bytes); }, patience));
  // Ends a last line that has no ending.
  if (parting == rpc::Parting::end_of_input) server.receive("\n");
  server.finish(parting == rpc::Parting::end_of_input ? time_to_finish : 0s);
  toolbox->stop_jobs();
  return 0;
}

EventNumber count_events(const ToolboxSetup& setup) {
  const Result<SessionStatus> status = setup.session.status(setup.config);
  return status ? status->events : EventNumber(-1);
}

}  // namespace

Result<int> mcp_main(Arguments arguments) {
  PolicyFlags flags;
  std::optional<std::string> session_id;
  std::optional<std::string> approver;
  Parser parser("cordon mcp", "Serves a sandboxed shell and editor to an MCP client over stdio.",
                mcp_examples);
  flags.declare(parser);
  parser.option("--session", "ID", session_id, "Use this session's policy and log (default: a new session)");
  parser.option("--approver", "PROGRAM", approver, "Put requests to this program if the client cannot ask");
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;

  Config config = CORDON_TRY(flags.load());
  if (approver) CORDON_TRY(config.escalation.use_approver(*approver));
  if (session_id) return serve(CORDON_TRY(in_given_session(config, flags, *session_id)));

  const ToolboxSetup setup = CORDON_TRY(in_new_session(config, flags));
  const EventNumber events = count_events(setup);
  Result<int> status = serve(setup);
  // Clients start a server just to see what it is; such a session has nothing to keep.
  if (count_events(setup) == events) std::ignore = Session::remove(config, setup.session.id());
  return status;
}

}  // namespace cordon::cli
