#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/runner/steps.hpp"
#include "execution/undo/summary.hpp"
#include "frontends/tools/handlers.hpp"
#include "frontends/tools/invocation.hpp"

namespace cordon::tools {
namespace {

using base::concat;

constexpr std::size_t max_shown = 50;

std::string step_heading(const Step& step) {
  return concat("step ", std::to_string(step.number), ": ", step.label, " (",
                undo::describe_counts(step.changes), step.running ? "; running" : "",
                step.undone ? "; undone" : "", ")\n");
}

std::string step_headings(const std::vector<Step>& steps) {
  std::string lines;
  for (std::size_t at = 0; at < std::min(steps.size(), max_shown); ++at) lines += step_heading(steps[at]);
  return steps.size() > max_shown ? lines + "(older steps are left out)\n" : lines;
}

std::optional<std::uint64_t> named_step(const Invocation& call) {
  const std::int64_t number = call.arguments.count("step");
  return number > 0 ? std::optional<std::uint64_t>(number) : std::nullopt;
}

/// What `steps` and `all` choose. The session is set if either is given.
Result<StepChoice> several_steps(const Invocation& call) {
  StepChoice choice{.ranges = CORDON_TRY(runner::parse_ranges(call.arguments.texts("steps")))};
  const bool all = call.arguments.flag("all");
  if (all && (named_step(call) || !choice.ranges.empty()))
    return fail(codes::invalid_arguments, "give 'all' or name steps, not both");
  if (all || !choice.ranges.empty()) choice.session = call.runner().session()->id();
  return choice;
}

Result<std::vector<std::string>> paths_in(const Invocation& call, std::string_view argument) {
  std::vector<std::string> paths = call.arguments.texts(argument);
  CORDON_TRY(runner::resolve_step_paths(call.runner(), paths));
  return paths;
}

void note_incomplete(Invocation& call, const std::vector<Step>& steps) {
  std::size_t noted = 0;
  for (const Step& step : steps) {
    if (!step.changes.complete && ++noted <= max_shown)
      call.note(concat("step ", std::to_string(step.number), " is incomplete: ", step.changes.reason));
  }
}

/// Each path with its reason, if there are reasons.
std::string name_paths(const std::vector<std::string>& paths, const std::vector<std::string>& reasons,
                       std::string_view workspace) {
  std::vector<std::string> named;
  for (std::size_t at = 0; at < std::min(paths.size(), max_shown); ++at) {
    named.push_back(base::quote(undo::shown_path(paths[at], workspace)));
    if (at < reasons.size()) named.back() += " " + reasons[at];
  }
  if (paths.size() > max_shown)
    named.push_back(concat("and ", std::to_string(paths.size() - max_shown), " more"));
  return base::join(named, reasons.empty() ? ", " : "; ");
}

Result<std::string> show_steps(Invocation& call, const StepChoice& choice) {
  ChosenSteps chosen = CORDON_TRY(call.runner().changes(choice, max_listed_changes));
  for (const Step& step : chosen.steps) {
    if (step.session != call.runner().session()->id())
      return fail(codes::no_such_step,
                  concat("step ", std::to_string(step.number), " is not one of this session's"));
  }
  note_incomplete(call, chosen.steps);
  call.reply.changes = std::move(chosen.changes);
  const std::string workspace = CORDON_TRY(call.runner().policy()).policy.workspace;
  return step_headings(chosen.steps) + undo::list_changes(*call.reply.changes, workspace);
}

}  // namespace

Result<> run_changes(Invocation& call) {
  StepChoice choice = CORDON_TRY(several_steps(call));
  if (const std::optional<std::uint64_t> number = named_step(call))
    choice.ranges.push_back({*number, *number});
  const HistoryQuery query{.paths = CORDON_TRY(paths_in(call, "paths")),
                           .session = call.runner().session()->id(),
                           .limit = max_shown + 1};
  std::string& body = call.reply.body;
  if (choice.ranges.empty() && choice.session.empty()) {
    body = step_headings(CORDON_TRY(call.runner().history(query)));
    if (body.empty()) body = "(no steps)";
  } else if (query.paths.empty()) {
    body = CORDON_TRY(show_steps(call, choice));
  } else {
    return fail(codes::invalid_arguments,
                "give 'paths' to find steps, or name steps to see their paths, not both");
  }
  call.reply.fields["content"] = body;
  return {};
}

Result<> run_undo(Invocation& call) {
  const std::string workspace = CORDON_TRY(call.runner().policy()).policy.workspace;
  UndoRequest request{.step = named_step(call),
                      .redo = call.arguments.flag("redo"),
                      .own_steps_only = true,
                      .preview = call.arguments.flag("preview")};
  request.steps = CORDON_TRY(several_steps(call));
  request.paths = CORDON_TRY(paths_in(call, "paths"));
  request.except = CORDON_TRY(paths_in(call, "except"));
  UndoResult result = CORDON_TRY(call.runner().undo(request, call.options()));
  if (!result.conflicts.empty()) {
    return fail(codes::undo_conflict,
                concat("nothing was done, because later changes are in the way: ",
                       name_paths(result.conflicts, result.conflict_reasons, workspace),
                       request.redo ? "" : ". Undo later steps too, or leave these out with 'except'"));
  }

  std::vector<std::string> numbers;
  numbers.reserve(result.steps.size());
  for (const Step& step : result.steps) numbers.push_back(std::to_string(step.number));
  std::string& body = call.reply.body;
  body = concat(
      request.preview ? (request.redo ? "Would redo " : "Would undo ") : (request.redo ? "Redid " : "Undid "),
      request.paths.empty() && request.except.empty() ? "" : "part of ",
      numbers.size() > max_shown
          ? concat(std::to_string(numbers.size()), " steps")
          : concat(numbers.size() == 1 ? "step " : "steps ", base::join(numbers, ", ")),
      ":\n", undo::list_changes(result.changes, workspace));
  if (!result.merged.empty())
    body += concat("Later edits stay in ", name_paths(result.merged, {}, workspace), "\n");
  call.reply.fields["content"] = body;
  note_incomplete(call, result.steps);
  for (const std::string& line : result.changes.notes) call.note(line);
  for (const std::string& line : result.not_restored) call.note(line);
  call.reply.changes = std::move(result.changes);
  return {};
}

}  // namespace cordon::tools
