#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/report/json.hpp"
#include "execution/undo/summary.hpp"
#include "execution/undo/undo.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/cli/step_flags.hpp"
#include "frontends/cli/step_lines.hpp"

namespace cordon::cli {
namespace {

using base::concat;

/// A file's text must not act on the terminal.
void print_inert_lines(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\n\t"), text.size());
    shown += concat(base::inert(text.substr(0, end)), text.substr(end, 1));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  print(shown);
}

void print_paths(ChosenSteps& chosen, std::string_view workspace) {
  constexpr std::size_t max_steps = 20;
  const std::size_t count = chosen.steps.size();
  chosen.steps.resize(std::min(count, max_steps));
  print(list_steps(chosen.steps));
  if (count > max_steps) print(concat("and ", std::to_string(count - max_steps), " older\n"));
  // Under a heading the steps are indented like the paths.
  if (count > 1) print(concat("in all, ", undo::describe_counts(chosen.changes), ":\n"));
  print(undo::list_changes(chosen.changes, workspace));
}

}  // namespace

Result<int> changes_main(Arguments arguments) {
  ProjectFlags project;
  ChoiceFlags which;
  bool diff = false;
  bool json = false;
  Parser parser("cordon changes", "Shows what a step changed, or what several changed in all.",
                "Examples:\n  cordon changes\n  cordon changes 12 --diff\n  cordon changes --prompt --diff");
  which.declare(parser);
  parser.flag("--diff", diff, "Show the changed lines");
  parser.flag("--json", json, "Print the result as JSON");
  project.declare(parser);
  if (CORDON_TRY(parser.parse(arguments)) == Parser::Parsed::help_shown) return 0;
  if (diff && project.target)
    return fail(codes::usage,
                "--diff cannot be used with --in; run it there, or leave it out to list the paths");
  if (diff && json) return fail(codes::usage, "--diff and --json cannot be used together");
  const StepChoice choice = CORDON_TRY(which.choice());
  const Runner runner = CORDON_TRY(project.runner());
  if (json && which.names_one_step()) {
    const auto number = choice.ranges.empty() ? std::nullopt : std::optional(choice.ranges[0].first);
    print_json(report::to_json(CORDON_TRY(runner.step(number))));
    return 0;
  }

  ChosenSteps chosen = CORDON_TRY(runner.changes(choice));
  if (json) {
    print_json(report::to_json(chosen));
    return 0;
  }
  if (diff) {
    const Policy policy = CORDON_TRY(runner.policy()).policy;
    const undo::Difference difference = CORDON_TRY(undo::diff(policy, choice, print_inert_lines));
    for (const std::string& path : difference.left_out)
      tell(concat("left out ", project.shown(path), ", since one of its versions is not at hand"));
  } else {
    print_paths(chosen, *project.workspace);
  }
  if (!chosen.changes.complete) tell("not all of this can be undone: " + chosen.changes.reason);
  if (!chosen.changes.runs_outside.empty())
    tell(undo::note_on_runs_outside(chosen.changes, *project.workspace));
  std::ranges::for_each(chosen.changes.notes, tell);
  return 0;
}

}  // namespace cordon::cli
