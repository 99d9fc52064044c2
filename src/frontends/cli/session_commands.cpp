#include <algorithm>
#include <functional>
#include <map>

#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/report/json.hpp"
#include "calls/session/printing.hpp"
#include "calls/session/running_calls.hpp"
#include "calls/session/standing_policy.hpp"
#include "cordon/session.hpp"
#include "execution/remote/remote.hpp"
#include "execution/undo/undo.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/explanation.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"
#include "policy/quantities.hpp"

namespace cordon::cli {
namespace {

using base::concat;

/// Everything that a `cordon session` command can be given. Each declares its own part.
struct Given {
  Config config;
  std::string id;
  std::string grant;
  std::optional<std::string> parent;
  std::optional<std::string> config_path;
  std::optional<std::string> workspace;
  std::optional<std::string> target;
  std::optional<std::string> preset;
  std::optional<std::string> mode;
  std::optional<std::string> approval;
  bool fork = false;
  bool json = false;

  [[nodiscard]] Result<Session> session() const { return Session::open(config, id); }

  [[nodiscard]] Result<SessionSettings> settings() const {
    SessionSettings settings{.preset = preset};
    if (mode) settings.mode = CORDON_TRY(parse_mode(*mode));
    if (approval) settings.approval = CORDON_TRY(parse_approval_policy(*approval));
    return settings;
  }
};

void declare_id(Parser& parser, Given& given) {
  parser.positional("ID", given.id, "The session");
}

void declare_json(Parser& parser, Given& given) {
  parser.flag("--json", given.json, "Print JSON");
}

void declare_report(Parser& parser, Given& given) {
  declare_id(parser, given);
  declare_json(parser, given);
}

void declare_settings(Parser& parser, Given& given) {
  parser.option("--mode", "MODE", given.mode, "read-only, workspace-write or danger-full-access");
  parser.option("--approval", "POLICY", given.approval, "ask or never");
  parser.option("--preset", "NAME", given.preset,
                "Named settings; strict hides credentials and closes the network");
}

void declare_new(Parser& parser, Given& given) {
  parser.option("--workspace", "DIR", given.workspace, "Default: the parent's, else this directory");
  declare_target(parser, given.target);
  declare_settings(parser, given);
  parser.option("--parent", "ID", given.parent, "Inherit this session's policy");
  parser.flag("--fork", given.fork, "Also start with a copy of the parent's log");
}

void declare_set(Parser& parser, Given& given) {
  declare_id(parser, given);
  declare_settings(parser, given);
}

void declare_revoke(Parser& parser, Given& given) {
  declare_id(parser, given);
  parser.positional("GRANT", given.grant, "A grant's number, as 'cordon session show' gives it, or 'all'");
}

Result<> create(const Given& given) {
  NewSession request{.settings = CORDON_TRY(given.settings()), .parent = given.parent, .fork = given.fork};
  request.target = CORDON_TRY(checked_target(given.target));
  if (given.parent && !given.target)
    request.target = CORDON_TRY(Session::open(given.config, *given.parent)).header().target;
  const std::shared_ptr<Machine> machine = remote::machine_of(request.target, given.config.provider);
  if (!given.parent || given.workspace)
    request.workspace = CORDON_TRY(machine->choose_workspace(given.workspace));
  print(CORDON_TRY(Session::create(given.config, request)).id() + "\n");
  return {};
}

void tell_of_ended_calls(std::size_t count) {
  if (count > 0) tell("ended the processes of " + base::counted(count, "call"));
}

/// Makes a change that may narrow the session.
Result<> narrowing(const Session& session, const std::function<Result<>()>& change) {
  // One connection serves all three steps.
  const std::shared_ptr<Machine> machine = remote::machine_of(session.header().target);
  const std::size_t before = session.running().size();
  CORDON_TRY(change());
  tell_of_ended_calls(before - std::min(before, session.running().size()));
  return {};
}

Result<> set(const Given& given) {
  const SessionSettings change = CORDON_TRY(given.settings());
  if (change == SessionSettings())
    return fail(codes::usage, "nothing to set: give --mode, --approval or --preset");
  const Session session = CORDON_TRY(given.session());
  CORDON_TRY(narrowing(session, [&] { return session.set(given.config, change); }));
  const SessionStatus now = CORDON_TRY(session.status(given.config));
  if (change.preset && !now.grants.empty())
    tell(concat("kept grants outlast a preset; 'cordon session revoke ", session.id(), " all' ends them"));
  return {};
}

Result<> show(const Given& given) {
  const Session session = CORDON_TRY(given.session());
  const SessionStatus status = CORDON_TRY(session.status(given.config));
  print((given.json ? session::status_json : session::status_text)(session.header(), status, given.config) +
        "\n");
  return {};
}

Result<> log(const Given& given) {
  constexpr std::size_t batch_bytes = 65536;
  std::string pending;
  Result<> read = CORDON_TRY(given.session()).read_events([&](const SessionEvent& event) {
    pending += concat(given.json ? event.json : describe(event), "\n");
    if (pending.size() > batch_bytes) print(std::exchange(pending, ""));
  });
  print(pending);
  return read;
}

Result<> context(const Given& given) {
  const Session session = CORDON_TRY(given.session());
  const std::string text = policy_context(CORDON_TRY(session::standing_policy(session, given.config)));
  const bool changed = CORDON_TRY(session.log_context(text));
  given.json ? print_json({{"text", text}, {"changed", changed}}) : print(text + "\n");
  return {};
}

std::string failed_entry(const Given& given, const std::string& id, const Error& error) {
  report::Json object = report::to_json(error);
  object["id"] = id;
  return given.json ? report::dump(object) : concat(id, "  ", error.code);
}

Result<std::string> list_entry(const Given& given, const Result<Session>& opened) {
  const Session session = CORDON_TRY(opened);
  const SessionStatus status = CORDON_TRY(session.status(given.config));
  return given.json ? session::status_json(session.header(), status, given.config)
                    : session::status_line(session.header(), status);
}

/// Oldest first, after those whose age cannot be read.
Result<> list(const Given& given) {
  std::multimap<std::string, std::string> lines;
  for (const std::string& id : CORDON_TRY(Session::list(given.config))) {
    const Result<Session> session = Session::open(given.config, id);
    Result<std::string> entry = list_entry(given, session);
    if (!entry && entry.error().code == codes::session_not_found) continue;
    if (!entry) entry = failed_entry(given, id, entry.error());
    lines.emplace(session ? session->header().created : "", *std::move(entry));
  }
  for (const auto& [created, line] : lines) print(line + "\n");
  return {};
}

report::Json running_json(const RunningCall& call) {
  report::Json object{{"command", call.command},
                      {"started", call.started},
                      {"processes", report::Json::array()},
                      {"denials", report::Json::array()}};
  for (const RunningCall::Process& process : call.processes)
    object["processes"].push_back(
        {{"pid", process.id}, {"host_pid", process.id_outside}, {"command", process.command_line}});
  for (const Denial& denial : call.denials) object["denials"].push_back(report::to_json(denial));
  if (call.limit_exceeded) report::add_exceeded_limit(object, *call.limit_exceeded);
  return object;
}

std::string running_text(const RunningCall& call) {
  constexpr std::size_t max_shown_bytes = 160;
  std::string text =
      concat(base::inert(call.started), "  ", base::inert(call.command.substr(0, max_shown_bytes)), "\n");
  for (const RunningCall::Process& process : call.processes)
    text += concat("  ", std::to_string(process.id), "  ",
                   base::inert(process.command_line.substr(0, max_shown_bytes)), "\n");
  for (const Denial& denial : call.denials) {
    if (!denial.benign) text += concat("  refused: ", describe_denial(denial), "\n");
  }
  if (call.limit_exceeded) text += concat("  ended at ", policy::describe(*call.limit_exceeded), "\n");
  return text;
}

Result<> list_running(const Given& given) {
  const std::string id = CORDON_TRY(given.session()).id();
  const std::vector<RunningCall> calls =
      CORDON_TRY(session::running_calls(session::running_directory(given.config.state_directory, id)));
  for (const RunningCall& call : calls)
    print(given.json ? report::dump(running_json(call)) + "\n" : running_text(call));
  if (calls.empty() && !given.json) tell("nothing runs in session " + given.id);
  return {};
}

Result<> stop(const Given& given) {
  const std::size_t count = CORDON_TRY(CORDON_TRY(given.session()).stop());
  tell_of_ended_calls(count);
  if (count == 0) tell("nothing runs in session " + given.id);
  if (count > 0) std::ranges::for_each(undo::keep_to_limits(given.config.policy("").history), tell);
  return {};
}

Result<> remove(const Given& given) {
  return Session::remove(given.config, given.id);
}

Result<> revoke(const Given& given) {
  const std::optional<EventNumber> grant = base::parse_number<EventNumber>(given.grant);
  if (!grant && given.grant != "all") {
    return fail(codes::usage, concat(base::quote(given.grant), " is neither a grant's number nor 'all'"));
  }
  const Session session = CORDON_TRY(given.session());
  return narrowing(session, [&] { return session.revoke(grant); });
}

struct Action {
  std::string_view name;
  const char* summary;
  void (*declare)(Parser&, Given&);
  Result<> (*perform)(const Given&);
};

constexpr Action actions[] = {
    {"new", "Start a session and print its id", declare_new, create},
    {"set", "Change the mode, approval policy or preset; end servers that hold more", declare_set, set},
    {"show", "Show the effective policy and the kept grants", declare_report, show},
    {"log", "Show what ran, what was refused, and who allowed what", declare_report, log},
    {"context", "Print the policy as a message for a model, and log it if it is new", declare_report,
     context},
    {"list", "List the sessions, oldest first", declare_json, list},
    {"ps", "List the processes that its calls have left running", declare_report, list_running},
    {"stop", "End the processes that its calls have left running", declare_id, stop},
    {"revoke", "End a kept grant", declare_revoke, revoke},
    {"remove", "Delete a session and its log, and end its processes", declare_id, remove},
};

constexpr const char* session_examples = R"(Examples:
  id=$(cordon session new --mode read-only)
  cordon run --session "$id" --escalate-write ~/.cargo --justification 'fetch crates' -- cargo fetch
  cordon session log "$id")";

int show_help() {
  std::string text =
      "A session holds a policy, and the record of what ran under it.\n\n"
      "Usage: cordon session COMMAND [FLAGS]\n\nCommands:\n";
  for (const Action& action : actions) {
    text += concat("  ", action.name, std::string(10 - action.name.size(), ' '), action.summary, "\n");
  }
  print(concat(text, "\n", session_examples, "\n"));
  return 0;
}

}  // namespace

Result<int> session_main(Arguments arguments) {
  if (!arguments.empty() && (arguments[0] == "--help" || arguments[0] == "-h")) return show_help();
  const Action* const action =
      std::ranges::find(actions, arguments.empty() ? "" : arguments[0], &Action::name);
  if (action == std::end(actions)) {
    return fail(codes::usage,
                concat(arguments.empty() ? "no session command is given"
                                         : "unknown session command " + base::quote(arguments[0]),
                       "; see 'cordon session --help'"));
  }
  Given given;
  Parser parser(concat("cordon session ", action->name), action->summary, session_examples);
  action->declare(parser, given);
  parser.option("--config", "FILE", given.config_path, "The config file");
  if (CORDON_TRY(parser.parse(arguments.subspan(1))) == Parser::Parsed::help_shown) return 0;
  given.config = CORDON_TRY(load_config(given.config_path));
  CORDON_TRY(action->perform(given));
  return 0;
}

}  // namespace cordon::cli
