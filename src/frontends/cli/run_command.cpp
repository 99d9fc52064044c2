#include <cmath>
#include <cstdlib>

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/report/json.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/execution.hpp"
#include "frontends/cli/explanation.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"
#include "frontends/cli/report_file.hpp"
#include "frontends/cli/session_run.hpp"

namespace cordon::cli {
namespace {

constexpr const char* run_examples = R"(Examples:
  cordon run -- make test
  cordon run --mode read-only -- git log
  cordon run --write ~/.cargo --timeout 600 -- cargo build
  cordon run --json -- sh -c 'touch ../outside')";

constexpr double max_timeout_seconds = 1e9;

struct RunFlags {
  void declare(Parser& parser) {
    policy.declare(parser);
    session.declare(parser);
    parser.option("--timeout", "SECONDS", timeout,
                  "Then send TERM and, after a grace period, KILL; exit 124");
    parser.flag("--json", json, "Capture the output and print one JSON result");
    parser.option("--report", "FILE", report, "Pass the output through and write the JSON result here");
    parser.command(argv);
  }

  PolicyFlags policy;
  SessionFlags session;
  std::optional<std::string> timeout;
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

void add_stream(report::Json& result, const std::string& name, const Captured& captured) {
  report::set_bytes(result, name, captured.bytes);
  if (captured.omitted > 0) result[name + "_omitted_bytes"] = captured.omitted;
}

Result<Execution> run(const RunFlags& flags) {
  const std::chrono::milliseconds timeout = CORDON_TRY(parse_timeout(flags.timeout));
  Config config = CORDON_TRY(flags.policy.load());
  if (flags.session.approver) CORDON_TRY(config.escalation.use_approver(*flags.session.approver));
  GovernedRun governed = CORDON_TRY(GovernedRun::prepare(config, flags.policy, flags.session.id));
  const OutputUse use = flags.json     ? OutputUse::captured
                        : flags.report ? OutputUse::judged
                                       : OutputUse::inherited;
  Execution last;
  const auto execute_under = [&](const Policy& policy) -> Result<Outcome> {
    last = CORDON_TRY(execute(flags.argv, policy, config, timeout, use));
    return last.outcome;
  };

  const Call call = describe_run(flags.argv, base::current_directory().value_or(""));
  const Outcome first = CORDON_TRY(governed.run(call, flags.session.escalation(), execute_under));
  if (flags.json) return last;
  const bool in_session = flags.session.id.has_value();
  explain(first, in_session);
  if (CORDON_TRY(governed.offer_retry(call, first, execute_under))) explain(last.outcome, in_session);
  return last;
}

}  // namespace

Result<int> run_main(Arguments arguments) {
  RunFlags flags;
  Parser parser("cordon run", "Runs a command in the sandbox, and says what was refused.", run_examples);
  flags.declare(parser);
  Result<Parser::Parsed> parsed = parser.parse(arguments);
  if (parsed == Parser::Parsed::help_shown) return 0;
  if (parsed && flags.json && flags.report)
    parsed = fail(codes::usage, "--json and --report cannot be used together");
  // Also after a bad flag, or an earlier run's result would pass for this one's.
  std::optional<ReportFile> report_file;
  if (flags.report) {
    if (!flags.report->empty()) CORDON_TRY(flags.policy.resolve_unplanted("--report", *flags.report));
    report_file = CORDON_TRY(ReportFile::open(*flags.report));
  }

  const Result<Execution> execution = parsed ? run(flags) : std::unexpected(parsed.error());
  if (report_file) {
    const report::Json result =
        execution ? report::to_json(execution->outcome) : report::to_json(execution.error());
    CORDON_TRY(report_file->write(report::dump(result) + "\n"));
  }
  if (!execution) return std::unexpected(execution.error());
  if (flags.json) {
    report::Json result = report::to_json(execution->outcome);
    add_stream(result, "stdout", execution->output);
    add_stream(result, "stderr", execution->errors);
    print(report::dump(result) + "\n");
  }
  return exit_like(execution->outcome);
}

}  // namespace cordon::cli
