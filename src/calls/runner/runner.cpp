#include "cordon/runner.hpp"

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/runner/open_call.hpp"
#include "calls/runner/session_place.hpp"
#include "calls/runner/steps.hpp"

namespace cordon {
namespace {

using runner::covers;
using runner::Ending;
using runner::OpenCall;
using runner::Placement;

std::string command_line(const std::vector<std::string>& argv) {
  std::string line = base::shell_line(argv);
  // Bare, a program such as `A=/b` would read as an assignment, and its first argument as the program.
  if (!argv.empty() && argv[0].contains('=') && base::shell_word(argv[0]) == argv[0])
    line.replace(0, argv[0].size(), base::concat("'", argv[0], "'"));
  return line;
}

Result<OpenCall> open_command(const Runner::State& state, const Command& command, CallOptions options) {
  Call& shown = options.shown;
  if (shown.tool.empty()) shown.tool = "run";
  if (shown.command.empty()) shown.command = command_line(command.argv);
  // A relative directory starts at this process's for the command, and at the workspace for the log.
  if (!state.setup.target.empty() && !command.directory.empty() && !base::is_absolute(command.directory))
    return fail(codes::usage,
                base::concat("in ", state.setup.target, ", a command's directory must be absolute"));
  if (shown.directory.empty() && !command.directory.empty())
    shown.directory = base::is_absolute(command.directory)
                          ? command.directory
                          : base::child_of(CORDON_TRY(base::current_directory()), command.directory);
  if (!options.asking.stop.stop_possible()) options.asking.stop = command.stop;
  return OpenCall::open(state, std::move(options));
}

Ending ending_of(const Result<Outcome>& outcome) {
  if (!outcome) return {.result = std::unexpected(outcome.error())};
  Ending ending{.outcome = *outcome};
  if (outcome->sandbox.denied && outcome->exit_code.value_or(0) != 0 && !outcome->timed_out &&
      !outcome->cancelled && outcome->kept_processes == 0)
    ending.refusal = outcome->sandbox;
  return ending;
}

Result<ShellResult> execute(Runner::State& state, const Policy& policy, Command command,
                            const CallOptions& options) {
  if (options.capture == Capture::end) return state.shell().run(policy, std::move(command), options.input);
  ShellResult result;
  if (options.capture == Capture::start) {
    command.on_output = [&, observe = std::move(command.on_output)](Stream stream, std::string_view bytes) {
      CapturedOutput& captured = stream == Stream::output ? result.output : result.error;
      const std::string_view kept = bytes.substr(0, max_captured_bytes - captured.text.size());
      captured.text += kept;
      captured.omitted += bytes.size() - kept.size();
      if (observe) observe(stream, bytes);
    };
  }
  result.outcome = CORDON_TRY(state.setup.environment->run(policy, command));
  return result;
}

/// Every line starts with `mark`, so that none can pass for a heading or for a line of another text.
std::string marked_lines(std::string text, std::string_view mark) {
  base::replace_all(text, "\n", base::concat("\n", mark));
  return base::concat(mark, text);
}

Result<FileResult> access_file(const Runner::State& state, std::string_view path,
                               const FileOperation& operation, CallOptions options, Call usual) {
  if (options.shown.tool.empty()) options.shown.tool = std::move(usual.tool);
  if (options.shown.detail.empty()) options.shown.detail = std::move(usual.detail);
  OpenCall call = CORDON_TRY(OpenCall::open(state, std::move(options)));
  Environment& environment = *state.setup.environment;
  // The work is done on the very path that anyone asked was shown.
  const std::string located = call.options.shown.path =
      CORDON_TRY(environment.locate(call.policy().workspace, path));
  FileOutcome outcome;
  CallResult done = CORDON_TRY(call.perform([&](const Policy& policy) {
    outcome = environment.access(policy, located, operation);
    Ending ending;
    if (outcome.error) ending.result = std::unexpected(*outcome.error);
    if (outcome.sandbox.denied) ending.refusal = outcome.sandbox;
    return ending;
  }));
  call.add_notes_to(outcome.sandbox);
  return FileResult{std::move(outcome), std::move(done)};
}

}  // namespace

Result<Runner> Runner::create(RunnerSetup setup) {
  auto state = std::make_shared<State>();
  state->setup = std::move(setup);
  CORDON_TRY(state->choose_environment());
  CORDON_TRY(state->choose_policy());
  return Runner(std::move(state));
}

Result<CommandResult> Runner::run(Command command, CallOptions options) const {
  if (!options.input.empty() && options.capture != Capture::end)
    return fail(codes::usage, "input as text needs Capture::end; give the command a descriptor instead");
  OpenCall call = CORDON_TRY(open_command(*state_, command, std::move(options)));
  if (!command.stop.stop_possible()) command.stop = call.options.asking.stop;
  Result<ShellResult> last;
  Placement placement(*state_, call.call_policy(), Placement::Kind::foreground);
  CallResult done = CORDON_TRY(call.perform([&](Policy policy) {
    command.on_waiting = call.waiting_handler();
    command.on_credential_use = call.credential_logger();
    if (const std::optional<AgentChoice>& agent = state_->setup.agent; agent && command.is_agent) {
      policy.history.agent = agent->profile.name;
      policy.history.command_wrapper = agent->profile.command_wrapper;
      command.on_agent_command = call.command_logger(agent->profile.name);
    }
    const Result<> placed = placement.apply(call.options.shown, command, policy);
    last = placed ? execute(*state_, policy, command, call.options) : std::unexpected(placed.error());
    if (last) placement.check_kept(command.place, last->outcome);
    return ending_of(last ? Result<Outcome>(last->outcome) : std::unexpected(last.error()));
  }));
  CommandResult result{CORDON_TRY(std::move(last)), std::move(done)};
  result.policy = widen(std::move(result.policy), result.outcome.sandbox.granted);
  call.add_notes_to(result.outcome.sandbox);
  return result;
}

Result<JobTable::Entry> Runner::start(JobTable& jobs, const Command& command, CallOptions options,
                                      JobOptions job) const {
  constexpr std::size_t max_label_bytes = 200;
  CORDON_TRY(jobs.check_room());
  OpenCall call = CORDON_TRY(open_command(*state_, command, std::move(options)));
  Placement placement(*state_, call.call_policy(), Placement::Kind::job);
  const auto log_end = CORDON_TRY(call.begin());
  job.on_end = [log_end, observe = std::move(job.on_end)](const Result<Outcome>& outcome) {
    log_end(ending_of(outcome));
    if (observe) observe(outcome);
  };
  bool tried = false;
  Result<JobTable::Entry> entry =
      jobs.add(base::inert(call.options.shown.command.substr(0, max_label_bytes)),
               [&]() -> Result<std::shared_ptr<Job>> {
                 Policy policy = call.policy();
                 Command placed = command;
                 CORDON_TRY(placement.apply(call.options.shown, placed, policy));
                 placed.on_waiting = call.waiting_handler();
                 placed.on_credential_use = call.credential_logger();
                 job.settle = [placement, place = placed.place](Outcome& outcome) {
                   placement.check_kept(place, outcome);
                 };
                 job.end_kept = [placement, place = placed.place](Outcome& outcome) {
                   placement.end_kept(place, outcome);
                 };
                 tried = true;
                 return state_->shell().start(policy, placed, job);
               });
  if (!tried) log_end({.result = std::unexpected(entry.error())});
  // A cancelled call has no result, so nobody would know of its job.
  if (entry && call.options.asking.stop.stop_requested()) entry->job->request_stop();
  return entry;
}

Result<> Runner::type(Job& terminal, std::string_view text, CallOptions options) const {
  if (options.shown.tool.empty()) options.shown.tool = "type";
  if (options.shown.command.empty()) options.shown.command = text;
  OpenCall call = CORDON_TRY(OpenCall::open(*state_, std::move(options)));
  if (!covers(call.policy(), terminal.policy())) {
    terminal.stop();
    return fail(
        codes::terminal_closed,
        "the terminal was opened under a wider policy than the present one, so it is closed; open another");
  }
  Result<> typed;
  CORDON_TRY(call.perform([&](const Policy& /*policy*/) {
    typed = terminal.type(text, call.options.asking.stop);
    return Ending{.result = typed};
  }));
  return typed;
}

Result<FileResult> Runner::read(std::string_view path, const LineRange& range, CallOptions options) const {
  return access_file(*state_, path, range, std::move(options), {.tool = "read"});
}

Result<FileResult> Runner::write(std::string_view path, FileContents contents, CallOptions options) const {
  Call usual{.tool = "write", .detail = "New contents:\n" + contents.bytes};
  return access_file(*state_, path, std::move(contents), std::move(options), std::move(usual));
}

Result<FileResult> Runner::edit(std::string_view path, Replacement replacement, CallOptions options) const {
  Call usual{.tool = "edit",
             .detail = base::concat(replacement.everywhere ? "Replace every:\n" : "Replace:\n",
                                    marked_lines(replacement.old_text, "- "), "\nWith:\n",
                                    marked_lines(replacement.new_text, "+ "))};
  return access_file(*state_, path, std::move(replacement), std::move(options), std::move(usual));
}

Result<std::vector<Step>> Runner::history(const HistoryQuery& query) const {
  return state_->setup.environment->history(CORDON_TRY(policy()).policy, query);
}

Result<Step> Runner::step(std::optional<std::uint64_t> number, std::size_t max_paths) const {
  StepChoice choice;
  if (number) choice.ranges.push_back({*number, *number});
  ChosenSteps chosen = CORDON_TRY(changes(choice, max_paths));
  if (chosen.steps.empty()) return fail(codes::no_such_step, "there is no such step");
  chosen.steps[0].changes = std::move(chosen.changes);
  return std::move(chosen.steps[0]);
}

Result<ChosenSteps> Runner::changes(const StepChoice& choice, std::size_t max_paths) const {
  CORDON_TRY(runner::check_choice(choice));
  return state_->setup.environment->changes(CORDON_TRY(policy()).policy, choice, max_paths);
}

Result<UndoResult> Runner::undo(const UndoRequest& request, CallOptions options) const {
  CORDON_TRY(runner::check_request(request));
  if (options.shown.tool.empty()) options.shown.tool = "undo";
  if (options.shown.command.empty())
    options.shown.command = runner::as_command(request, CORDON_TRY(policy()).policy.workspace);
  OpenCall call = CORDON_TRY(OpenCall::open(*state_, std::move(options)));
  Result<UndoResult> result;
  CORDON_TRY(call.perform([&](const Policy& policy) {
    result = state_->setup.environment->undo(policy, request);
    if (!result) return Ending{.result = std::unexpected(result.error())};
    return result->conflicts.empty()
               ? Ending{}
               : Ending{.result = fail(codes::undo_conflict, "paths have changed since")};
  }));
  return result;
}

Result<PruneResult> Runner::prune(bool force) const {
  return state_->setup.environment->prune(CORDON_TRY(policy()).policy, force);
}

Result<Command> Runner::shell_command(std::string_view script, std::string_view directory) const {
  return state_->shell().prepare(CORDON_TRY(policy()).policy, script, directory);
}

const ShellSettings& Runner::shell_settings() const {
  return state_->shell().settings();
}

Result<CallPolicy> Runner::policy() const {
  return state_->policy();
}

Result<bool> Runner::allows(const Job& job) const {
  return covers(CORDON_TRY(policy()).policy, job.policy());
}

bool Runner::has_approval_service() const {
  return state_->setup.approval_service;
}

const Config& Runner::config() const {
  return *state_->setup.config;
}

const std::optional<Session>& Runner::session() const {
  return state_->setup.session;
}

}  // namespace cordon
