#include <array>
#include <ctime>

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/report/json.hpp"
#include "calls/runner/steps.hpp"
#include "cordon/runner.hpp"
#include "execution/remote/target.hpp"
#include "execution/sandbox/programs.hpp"
#include "execution/undo/summary.hpp"
#include "execution/undo/undo.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/policy_flags.hpp"

namespace cordon::cli {
namespace {

using base::concat;

constexpr int exit_not_restored = 1;

struct HistoryFlags {
  void declare(Parser& parser) {
    parser.option("--workspace", "DIR", workspace, "Whose steps (default: the nearest at or above here)");
    declare_target(parser, target);
    parser.option("--config", "FILE", config_path, "The config file");
  }

  [[nodiscard]] Result<Runner> runner() {
    RunnerSetup setup{.config = CORDON_TRY(load_config(config_path)), .workspace = workspace};
    setup.target = CORDON_TRY(checked_target(target));
    if (!workspace && !target)
      setup.workspace =
          undo::workspace_with_steps(setup.config->policy("").history, CORDON_TRY(base::current_directory()));
    Runner made = CORDON_TRY(runner::for_steps(std::move(setup)));
    workspace = CORDON_TRY(made.policy()).policy.workspace;
    return made;
  }

  [[nodiscard]] std::string shown(const std::string& path) const {
    return base::inert(undo::shown_path(path, *workspace));
  }

  std::optional<std::string> workspace;
  std::optional<std::string> target;
  std::optional<std::string> config_path;
};

Result<std::optional<std::uint64_t>> parse_step(const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  if (const std::optional<std::uint64_t> number = base::parse_number<std::uint64_t>(*text)) return number;
  return fail(codes::usage, concat("a step is a number from 'cordon history', not ", base::quote(*text)));
}

std::string local_time(std::chrono::system_clock::time_point time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::array<char, 32> text{};
  const std::tm* const parts = std::localtime(&seconds);
  return {text.data(),
          parts != nullptr ? std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S", parts) : 0};
}

std::string step_line(const Step& step) {
  return concat(std::to_string(step.number), "  ", local_time(step.ended), "  ", step.label, "  (",
                undo::describe_counts(step.changes), step.changes.complete ? "" : "; incomplete",
                step.undone ? "; undone" : "", ")\n");
}

/// A file's text must not act on the terminal.
std::string inert_lines(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\n\t"), text.size());
    shown += concat(base::inert(text.substr(0, end)), text.substr(end, 1));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return shown;
}

/// git reads no config, and finds no repository, so nothing that a command wrote can make it run anything.
Result<> print_git_diff(const Policy& policy, const std::string& directory) {
  std::vector<std::string> untrusted = base::host_temp_directories();
  untrusted.push_back(policy.workspace);
  const std::string git = sandbox::find_trusted_program("git", untrusted);
  if (git.empty()) return fail(codes::usage, "--diff needs git, which is not on PATH");
  base::Pipe output = CORDON_TRY(base::make_pipe());
  std::expected<base::Process, int> process = base::Process::spawn(
      {.argv = {git, "-c", "core.quotePath=false", "diff", "--no-index", "--no-prefix", "--no-color",
                "--no-ext-diff", "--no-textconv", "--find-renames", "--", "a", "b"},
       .directory = directory,
       .environment = {{"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_DIR=/dev/null"}},
       .descriptors = {-1, output.write.get(), 2}});
  if (!process) return fail(codes::io_error, "cannot start git: " + base::describe_errno(process.error()));
  output.write.reset();
  for (std::string text; base::read_some(output.read.get(), text);) {
    const std::size_t whole_lines = text.rfind('\n') + 1;
    print(inert_lines(std::string_view(text).substr(0, whole_lines)));
    text.erase(0, whole_lines);
  }
  if (process->wait().code.value_or(2) > 1) return fail(codes::io_error, "git could not compare the files");
  return {};
}

Result<> print_diff(const Policy& policy, std::uint64_t step, const HistoryFlags& flags) {
  // In the store, where no command can reach.
  const std::string directory =
      CORDON_TRY(base::make_unique_directory(base::child_of(policy.history.directory, "diff-")));
  const auto print_from = [&]() -> Result<> {
    for (const char* side : {"a", "b"})
      CORDON_TRY(base::make_directories(base::child_of(directory, side), 0700));
    for (const std::string& path : CORDON_TRY(undo::lay_out_versions(policy, step, directory)))
      tell(concat("left out ", flags.shown(path), ", since one of its versions is not at hand"));
    return print_git_diff(policy, directory);
  };
  Result<> printed = print_from();
  std::ignore = base::remove_tree(directory);
  return printed;
}

Result<int> restore(HistoryFlags& flags, UndoRequest request) {
  constexpr std::size_t max_lines = 20;
  const Runner runner = CORDON_TRY(flags.runner());
  for (std::string& path : request.paths)
    path = CORDON_TRY(runner::path_to_restore(runner, path, flags.target ? "" : "."));
  const UndoResult result = CORDON_TRY(runner.undo(request));
  if (const std::size_t count = result.conflicts.size(); count > 0) {
    tell(concat("nothing was done, because ", count == 1 ? "this has" : "these have", " changed since step ",
                std::to_string(result.blocked_step), request.redo ? " was undone:" : ":"));
    for (std::size_t at = 0; at < std::min(count, max_lines); ++at)
      tell("  " + flags.shown(result.conflicts[at]));
    if (count > max_lines) tell(concat("  and ", std::to_string(count - max_lines), " more"));
    tell(remote::advice_for(request.redo ? "--force overwrites the later changes, and saves them first"
                                         : "--path PATH restores only that path; --force overwrites the "
                                           "later changes, and 'cordon redo' brings them back",
                            flags.target.value_or(""), *flags.workspace));
    return exit_not_restored;
  }
  for (const Step& step : result.steps) {
    print(concat(request.redo ? "redid " : "undid ", request.paths.empty() ? "" : "part of ", "step ",
                 std::to_string(step.number), ": ", step.label, "  (",
                 request.paths.empty() ? undo::describe_counts(step.changes)
                                       : "now " + undo::describe_counts(result.changes),
                 ")\n"));
    if (!step.changes.complete) tell("that step was incomplete: " + step.changes.reason);
  }
  for (const std::string& line : result.not_restored) tell(line);
  return result.not_restored.empty() ? 0 : exit_not_restored;
}

}  // namespace

Result<int> history_main(Arguments arguments) {
  HistoryFlags flags;
  bool json = false;
  Parser parser("cordon history", "Lists this workspace's steps that changed something, newest first.",
                "Examples:\n  cordon history\n  cordon history --json");
  parser.flag("--json", json, "Print them as JSON");
  flags.declare(parser);
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  const std::vector<Step> steps = CORDON_TRY(CORDON_TRY(flags.runner()).history());
  report::Json result;
  result["schema_version"] = report::schema_version;
  report::Json& list = result["steps"] = report::Json::array();
  for (const Step& step : steps) json ? list.push_back(report::to_json(step)) : print(step_line(step));
  if (json) print(report::dump(result) + "\n");
  if (!json && steps.empty()) tell(concat("there are no steps in ", base::quote(*flags.workspace)));
  return 0;
}

Result<int> changes_main(Arguments arguments) {
  HistoryFlags flags;
  std::optional<std::string> named;
  bool diff = false;
  bool json = false;
  Parser parser("cordon changes", "Shows what a step changed.",
                "Examples:\n  cordon changes\n  cordon changes 12 --diff");
  parser.positional("STEP", named, "Default: the newest one that is not undone");
  parser.flag("--diff", diff, "Show the changed lines");
  parser.flag("--json", json, "Print it as JSON");
  flags.declare(parser);
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  if (diff && flags.target)
    return fail(codes::usage,
                "--diff cannot be used with --in; run it there, or leave it out to list the paths");
  if (diff && json) return fail(codes::usage, "--diff and --json cannot be used together");
  const Runner runner = CORDON_TRY(flags.runner());
  const Step step = CORDON_TRY(runner.step(CORDON_TRY(parse_step(named))));
  if (json) {
    print(report::dump(report::to_json(step)) + "\n");
    return 0;
  }
  if (diff) {
    CORDON_TRY(print_diff(CORDON_TRY(runner.policy()).policy, step.number, flags));
  } else {
    print(step_line(step) + undo::list_changes(step.changes, *flags.workspace));
  }
  if (!step.changes.complete) tell("not all of this can be undone: " + step.changes.reason);
  if (!step.changes.runs_outside.empty()) tell(undo::note_on_runs_outside(step.changes, *flags.workspace));
  return 0;
}

Result<int> undo_main(Arguments arguments) {
  HistoryFlags flags;
  UndoRequest request;
  std::optional<std::string> named;
  std::optional<std::string> since;
  Parser parser("cordon undo", "Takes back what a command did to files.",
                "Examples:\n  cordon undo\n  cordon undo 12 --path notes\n  cordon undo --since 9");
  parser.positional("STEP", named, "Default: the newest one that is not undone");
  parser.option("--since", "STEP", since, "Take back this step and every later one");
  parser.option("--path", "PATH", request.paths, "Restore only this file or directory; repeatable");
  parser.flag("--force", request.force, "Also overwrite what has changed since; that is saved too");
  flags.declare(parser);
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  if (named && since) return fail(codes::usage, "name a step or use --since, not both");
  if (base::contains(request.paths, "")) return fail(codes::usage, "the path given to --path is empty");
  request.step = CORDON_TRY(parse_step(since ? since : named));
  request.since = since.has_value();
  return restore(flags, std::move(request));
}

Result<int> redo_main(Arguments arguments) {
  HistoryFlags flags;
  UndoRequest request{.redo = true};
  std::optional<std::string> named;
  Parser parser("cordon redo", "Takes back an undo.", "Examples:\n  cordon redo");
  parser.positional("STEP", named, "Default: the one that was undone last");
  parser.flag("--force", request.force, "Also overwrite what has changed since; that is saved too");
  flags.declare(parser);
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  request.step = CORDON_TRY(parse_step(named));
  return restore(flags, std::move(request));
}

}  // namespace cordon::cli
