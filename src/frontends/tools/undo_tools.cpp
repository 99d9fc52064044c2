#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/remote/remote.hpp"
#include "execution/undo/summary.hpp"
#include "frontends/tools/handlers.hpp"
#include "frontends/tools/invocation.hpp"

namespace cordon::tools {
namespace {

using base::concat;

constexpr std::size_t max_shown = 50;

std::string step_heading(const Step& step) {
  return concat("step ", std::to_string(step.number), ": ", step.label, " (",
                undo::describe_counts(step.changes), step.undone ? "; undone" : "", ")\n");
}

std::optional<std::uint64_t> named_step(const Invocation& call) {
  const std::int64_t number = call.arguments.count("step");
  return number > 0 ? std::optional<std::uint64_t>(number) : std::nullopt;
}

void note_if_incomplete(Invocation& call, const Step& step) {
  if (!step.changes.complete)
    call.note(concat("step ", std::to_string(step.number), " is incomplete: ", step.changes.reason));
}

}  // namespace

Result<> run_changes(Invocation& call) {
  const Runner& runner = call.runner();
  std::string& body = call.reply.body;
  if (const std::optional<std::uint64_t> number = named_step(call)) {
    const Step step = CORDON_TRY(runner.step(number, max_listed_changes));
    if (step.session != runner.session()->id())
      return fail(codes::no_such_step,
                  concat("step ", std::to_string(*number), " is not one of this session's"));
    body =
        step_heading(step) + undo::list_changes(step.changes, CORDON_TRY(runner.policy()).policy.workspace);
    call.reply.changes = step.changes;
    note_if_incomplete(call, step);
  } else {
    std::size_t shown = 0;
    for (const Step& step : CORDON_TRY(runner.history())) {
      if (step.session == runner.session()->id() && ++shown <= max_shown) body += step_heading(step);
    }
    if (shown == 0) body = "(no steps)";
    if (shown > max_shown)
      call.reply.notices.push_back(concat(std::to_string(shown - max_shown), " older steps are left out"));
  }
  call.reply.fields.emplace_back("content", body);
  return {};
}

Result<> run_undo(Invocation& call) {
  const Policy policy = CORDON_TRY(call.runner().policy()).policy;
  const std::string& workspace = policy.workspace;
  UndoRequest request{.step = named_step(call), .redo = call.arguments.flag("redo"), .own_steps_only = true};
  for (const std::string& path : call.arguments.texts("paths")) {
    const std::string whole = base::is_absolute(path) ? path : base::child_of(workspace, path);
    request.paths.push_back(
        base::is_tidy(whole) ? whole
                             : CORDON_TRY(remote::machine_of(policy.target)->resolve(whole, workspace)).path);
  }
  UndoResult result = CORDON_TRY(call.runner().undo(request, call.options()));
  if (!result.conflicts.empty()) {
    result.conflicts.resize(std::min(result.conflicts.size(), max_shown));
    for (std::string& path : result.conflicts) path = base::quote(undo::shown_path(path, workspace));
    return fail(codes::undo_conflict,
                concat("nothing was done, because these have changed since step ",
                       std::to_string(result.blocked_step), ": ", base::join(result.conflicts, ", "),
                       ". Undo later steps first, or name other paths"));
  }
  for (const Step& step : result.steps) {
    call.reply.body += concat(request.redo ? "Redid " : "Undid ", request.paths.empty() ? "" : "part of ",
                              "step ", std::to_string(step.number), ":\n");
    note_if_incomplete(call, step);
  }
  call.reply.body += undo::list_changes(result.changes, workspace);
  call.reply.fields.emplace_back("content", call.reply.body);
  for (const std::string& line : result.not_restored) call.note(line);
  call.reply.changes = std::move(result.changes);
  return {};
}

}  // namespace cordon::tools
