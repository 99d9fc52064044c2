#include <cstdlib>
#include <exception>
#include <tuple>

#include "base/conventions.hpp"
#include "base/descriptor.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/report/json.hpp"
#include "execution/credentials/gpg_program.hpp"
#include "execution/remote/remote.hpp"
#include "execution/sandbox/start_requests.hpp"
#include "execution/sandbox/view_watch.hpp"
#include "execution/verify/verify.hpp"
#include "frontends/cli/command_rules.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"

namespace cordon::cli {
namespace {

struct Subcommand {
  std::string_view name;
  /// Empty for one that the help leaves out.
  std::string_view summary;
  Result<int> (*enter)(Arguments);
  /// Starts a group in the help.
  std::string_view heading;
};

Result<int> help_main(Arguments arguments);

Result<int> watch_view_main(Arguments arguments) {
  if (!arguments.empty()) return fail(codes::usage, "cordon starts this command itself");
  CORDON_TRY(sandbox::ViewWatch::stand_in());
  return 0;
}

const Subcommand subcommands[] = {
    {"run", "Run a command in the sandbox", run_main, "Run commands"},
    {"session", "Start, change and audit sessions, which hold a policy and a log", session_main},
    {"approve", "Answer the questions of commands that run elsewhere", approve_main, "Allow more"},
    {"grants", "List or revoke what is always allowed for this project", grants_main},
    {"trust", "Accept what this project's .cordon.toml widens", trust_main},
    {"history", "List the steps that changed this project", history_main, "Take changes back"},
    {"changes", "Show what steps changed", changes_main},
    {"undo", "Take back a command, a range of them, or an agent's last prompt", undo_main},
    {"redo", "Take back an undo", redo_main},
    {"agent", "Start Claude Code, Codex or another agent in the sandbox", agent_main, "Connect an agent"},
    {"mcp", "Serve a sandboxed shell and editor to an MCP client", mcp_main},
    {"acp", "Confine an ACP agent and serve it to an editor", acp_main},
    {"confine", "Print, as JSON, an argv that runs a command confined", confine_main, "Build a harness"},
    {"compat", "Stand in for bubblewrap or landlock-run", compat_main},
    {"why", "Say whether a path is writable or a command may run, and by which rule", why_main,
     "Check and tidy up"},
    {"doctor", "Show which backends work on this host, and how to fix the others", doctor_main},
    {"cache", "List or prune the per-workspace tool caches", cache_main},
    {"acl", acl_summary, acl_main},
    {"help", "Show this text, or a command's", help_main},
    {"sdk", "", sdk_main},
    {"proxy", "", proxy_main},
    {sandbox::StartRequests::stand_in_command, "", judge_start_main},
    {sandbox::ViewWatch::stand_in_command, "", watch_view_main},
    {"authority", "", authority_main},
    {"key-filter", "", key_filter_main},
    {credentials::gpg_program_name, "", gpg_main},
    {"tunnel", "", tunnel_main},
    {remote::serve_command, "", serve_target_main},
    {verify::attempt_command, "", attempt_main},
};

constexpr std::string_view overview_examples = R"(
Examples:
  cordon agent claude                          confine the whole of an agent
  cordon run -- make test                      write only here and in the temp area
  cordon run --mode read-only -- git log       write nothing
  cordon run --preset strict -- npm test       also hide credentials and close the network
  cordon run --write ../lib -- make install    one more writable path
  cordon run --ask -- make install             ask about each refusal while the command waits
  cordon run --json -- sh -c 'touch ../f'      the result and its refusals as JSON

Exit status: the command's own; 124 on timeout; 125 if cordon refused or failed.
)";

Result<int> dispatch(std::string_view name, Arguments arguments) {
  for (const Subcommand& subcommand : subcommands) {
    if (subcommand.name == name) return subcommand.enter(arguments);
  }
  return fail(codes::usage, base::concat(name.starts_with('-') ? "unknown flag " : "unknown command ",
                                         base::quote(name), "; see 'cordon --help'"));
}

Result<int> help_main(Arguments arguments) {
  if (!arguments.empty() && !arguments[0].starts_with('-')) {
    return dispatch(arguments[0], std::vector<std::string>{"--help"});
  }
  std::string text =
      "cordon confines a command with the kernel and says which writes and connections it refused.\n\n"
      "Usage: cordon COMMAND [FLAGS]\n       cordon --version\n";
  for (const Subcommand& subcommand : subcommands) {
    if (subcommand.summary.empty()) continue;
    if (!subcommand.heading.empty()) text += base::concat("\n", subcommand.heading, ":\n");
    text += base::concat("  ", subcommand.name, std::string(10 - subcommand.name.size(), ' '),
                         subcommand.summary, "\n");
  }
  print(base::concat(text, overview_examples));
  return 0;
}

/// Leaves the command's name first in `words`.
Result<int> enter(std::vector<std::string>& words) try {
  // `--config FILE` may come before the command's name as well as among its flags.
  const std::size_t leading = words.empty()            ? 0
                              : words[0] == "--config" ? 2
                                                       : words[0].starts_with("--config=");
  if (words.size() <= leading) return fail(codes::usage, "no command is given; see 'cordon --help'");
  const std::size_t name_length =
      (words[leading] == "session" || words[leading] == "cache") && words.size() > leading + 1 ? 2 : 1;
  std::rotate(words.begin(), words.begin() + leading, words.begin() + leading + name_length);

  if (words[0] == "--help" || words[0] == "-h") return help_main({});
  if (words[0] == "--version") {
    print("cordon " CORDON_VERSION "\n");
    return 0;
  }
  return dispatch(words[0], Arguments(words).subspan(1));
} catch (const std::exception& error) {
  return std::unexpected(base::error_of(error));
}

int report_failure(const Error& error, Arguments words) {
  const Arguments flags(words.begin(), std::ranges::find(words, "--"));
  if (base::contains(flags, "--json") || (!words.empty() && words[0] == "confine")) {
    print_json(report::to_json(error));
  }
  tell(error.code == codes::usage ? error.message : base::concat(error.message, " [", error.code, "]"));
  return exit_refused;
}

/// For what a thread threw, or what was thrown while a failure was reported. It cannot count on memory.
[[noreturn]] void end_for_exception() {
  try {
    if (const std::exception_ptr thrown = std::current_exception()) std::rethrow_exception(thrown);
  } catch (const std::bad_alloc&) {
    std::ignore = base::write_all(2, "cordon: out of memory [OUT_OF_MEMORY]\n");
    std::_Exit(exit_refused);
  } catch (const std::exception& error) {
    std::_Exit(report_failure(base::error_of(error), {}));
  }
  std::abort();
}

}  // namespace
}  // namespace cordon::cli

int main(int argc, char** argv) try {
  std::set_terminate(cordon::cli::end_for_exception);
  cordon::base::keep_exit_statuses();
  std::vector<std::string> words = cordon::base::program_arguments(argc, argv);
  if (cordon::base::name_of(argv[0]) == "landlock-run")
    words.insert(words.begin(), {"compat", "landlock-run"});
  if (cordon::base::name_of(argv[0]) == cordon::credentials::gpg_program_name)
    words.insert(words.begin(), {std::string(cordon::credentials::gpg_program_name), argv[0]});
  cordon::Result<int> status = cordon::cli::enter(words);
  if (const cordon::Result<> printed = cordon::cli::check_output(); status && !printed)
    status = std::unexpected(printed.error());
  return status ? *status : cordon::cli::report_failure(status.error(), words);
} catch (const std::exception&) {
  cordon::cli::end_for_exception();
}
