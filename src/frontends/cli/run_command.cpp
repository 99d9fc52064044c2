#include <cmath>
#include <cstdlib>

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/approval/exchanges.hpp"
#include "calls/report/json.hpp"
#include "calls/runner/session_place.hpp"
#include "execution/remote/remote.hpp"
#include "frontends/cli/asking_terminal.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/explanation.hpp"
#include "frontends/cli/foreground.hpp"
#include "frontends/cli/interrupts.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"
#include "frontends/cli/report_file.hpp"
#include "policy/config/choice.hpp"

namespace cordon::cli {
namespace {

constexpr const char* run_examples = R"(Examples:
  cordon run -- make test
  cordon run --mode read-only -- git log
  cordon run --preset strict -- ./untrusted-script
  cordon run --write ../lib --timeout 600 -- make install
  cordon run --ask -- make install
  cordon run --in podman:dev --workspace /work -- make test
  cordon run --json -- sh -c 'touch ../outside')";

constexpr double max_timeout_seconds = 1e9;

struct RunFlags {
  void declare(Parser& parser) {
    policy.declare(parser);
    policy.declare_target(parser);
    policy.declare_session(parser, "Run under this session's policy, and log the call there");
    parser.option("--escalate", "MODE", wider_mode, "Ask to run this one call under a wider mode");
    for (const config::Setting& setting : config::escalation_settings())
      parser.option(setting.grant.flag, setting.value_name, escalation.*setting.grant.asked,
                    setting.grant.help);
    parser.option("--justification", "TEXT", justification, "Why, for whoever is asked");
    policy.declare_answerers(parser, "Put requests to this program");
    parser.heading(headings::limits);
    parser.option("--timeout", "SECONDS", timeout,
                  "Then send TERM and, after a grace period, KILL; exit 124");
    parser.flag("--keep-running", keep_running, "Let what the command leaves behind run on in its session");
    parser.heading(headings::results);
    parser.flag("--json", json, "Capture the output and print one JSON result");
    parser.option("--report", "FILE", report, "Pass the output through and write the JSON result here");
    parser.command(argv);
  }

  PolicyFlags policy;
  EscalationFields escalation;
  std::optional<std::string> wider_mode;
  std::optional<std::string> justification;
  std::optional<std::string> timeout;
  bool keep_running = false;
  bool json = false;
  std::optional<std::string> report;
  std::vector<std::string> argv;
};

Result<std::chrono::milliseconds> parse_timeout(const std::optional<std::string>& text) {
  if (!text) return std::chrono::milliseconds(0);
  char* end = nullptr;
  const double seconds = std::strtod(text->c_str(), &end);
  if (*end != '\0' || !(seconds > 0 && seconds <= max_timeout_seconds)) {
    return fail(codes::usage, "--timeout needs a positive number of seconds, not " + base::quote(*text));
  }
  return std::chrono::milliseconds(std::llround(std::ceil(seconds * 1000)));
}

void add_stream(report::ObjectWriter& result, const std::string& name, const CapturedOutput& captured) {
  result.add_bytes(name, captured.text);
  if (captured.omitted > 0) result.add(name + "_omitted_bytes", captured.omitted);
}

Result<CommandResult> run(const RunFlags& flags) try {
  Command command{.argv = flags.argv,
                  .directory = base::current_directory().value_or(""),
                  .timeout = CORDON_TRY(parse_timeout(flags.timeout)),
                  .keep_running = flags.keep_running};
  TerminalClaim claim;
  std::shared_ptr<Machine> connected;
  Answerer held_terminal = CORDON_TRY(hold_terminal([&] { return flags.policy.setup(); }, claim, flags.json,
                                                    flags.policy.session.has_value(), connected));
  RunnerSetup setup = CORDON_TRY(flags.policy.setup());
  command.grace = setup.config->grace;
  if (remote::machine_of(setup.target, setup.config->provider)->is_local()) {
    const auto here =
        std::make_shared<ForegroundEnvironment>(setup.config->provider, flags.report.has_value());
    if (!flags.keep_running) here->start_ahead(flags.json, setup.session.has_value());
    setup.environment = here;
  } else {
    command.directory.clear();
    setup.environment = CORDON_TRY(foreground_in(setup.target, setup.config->provider));
  }
  const Runner runner = CORDON_TRY(Runner::create(std::move(setup)));

  const std::stop_source interrupted;
  std::optional<DeferredInterrupts> while_asking;
  CallOptions options{.escalation = flags.escalation,
                      .asking = {.use_terminal = true,
                                 .stop = interrupted.get_token(),
                                 .held_terminal = std::move(held_terminal)},
                      .capture = flags.json ? Capture::start : Capture::nothing,
                      .on_start = [&] { while_asking.reset(); },
                      .on_note = tell};
  options.asking.on_posted = tell_of_posted_question;
  if (flags.keep_running) options.shown.detail = runner::about_keeping;
  options.escalation.mode = flags.wider_mode.value_or("");
  options.escalation.justification = flags.justification.value_or("");
  if (!flags.json) {
    options.on_end = [&](const Outcome& outcome) {
      explain(outcome, runner.session().has_value());
      if (const int count = outcome.kept_processes; count > 0) {
        tell(base::concat(
            std::to_string(count), count == 1 ? " process runs" : " processes run",
            " on until 'cordon session stop ", runner.session()->id(), "', or ",
            std::to_string(std::chrono::ceil<std::chrono::minutes>(runner.config().idle_timeout).count()),
            " min without a call"));
      }
    };
    options.offer_retry = [&](const SandboxFacts& /*refused*/) {
      if (approval::is_interactive()) while_asking.emplace(interrupted);
      return while_asking.has_value();
    };
  }
  // Nobody is asked without one.
  if (flags.justification) while_asking.emplace(interrupted);

  CommandResult result = CORDON_TRY(runner.run(std::move(command), std::move(options)));
  while_asking.reset();
  const std::optional<Error>& why = result.no_retry;
  if (why && why->code != codes::approval_rejected && why->code != codes::fs_sandbox_denied)
    tell("no retry: " + why->message);
  return result;
} catch (const std::bad_alloc& error) {
  // Here, so that a report file gets it too.
  return std::unexpected(base::error_of(error));
}

}  // namespace

Result<int> run_main(Arguments arguments) {
  RunFlags flags;
  Parser parser("cordon run",
                "Runs a command in the sandbox, and says which writes and connections were refused.",
                run_examples);
  flags.declare(parser);
  Result<Parser::Parsed> parsed = parser.parse(arguments);
  if (parsed == Parser::Parsed::help_shown) return 0;
  if (parsed && flags.json && flags.report)
    parsed = fail(codes::usage, "--json and --report cannot be used together");
  // Also after a bad flag, or an earlier run's result would pass for this one's.
  std::optional<ReportFile> report_file;
  if (flags.report) {
    if (!flags.report->empty())
      CORDON_TRY(config::resolve_unplanted(*flags.report,
                                           config::choose_workspace(flags.policy.workspace).value_or("")));
    report_file = CORDON_TRY(ReportFile::open(*flags.report));
  }

  const Result<CommandResult> execution = parsed ? run(flags) : std::unexpected(parsed.error());
  if (report_file) {
    const report::Json result =
        execution ? report::to_json(execution->outcome) : report::to_json(execution.error());
    CORDON_TRY(report_file->write(report::dump(result) + "\n"));
  }
  if (!execution) return std::unexpected(execution.error());
  if (flags.json) {
    report::ObjectWriter result(report::to_json(execution->outcome), print);
    add_stream(result, "stdout", execution->output);
    add_stream(result, "stderr", execution->error);
    result.finish();
  }
  CORDON_TRY(check_output());
  return exit_like(execution->outcome);
}

}  // namespace cordon::cli
