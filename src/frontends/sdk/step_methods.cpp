#include "base/result.hpp"
#include "calls/runner/steps.hpp"
#include "frontends/sdk/methods.hpp"

namespace cordon::sdk {
namespace {

Result<std::optional<std::uint64_t>> step_in(const Request& request, const char* name) {
  if (!request.params.contains(name)) return std::nullopt;
  return CORDON_TRY(runner::parse_step(report::dump(request.params.at(name))));
}

Result<std::string> session_in(const Request& request) {
  if (request.get<std::string>("session", "absent").empty())
    return fail(codes::usage, "the session's id is empty");
  return request.get<std::string>("session");
}

Result<StepChoice> choice_in(const Request& request) {
  StepChoice choice{.prompt = request.get<bool>("prompt")};
  choice.ranges = CORDON_TRY(runner::parse_ranges(request.texts("steps")));
  choice.session = CORDON_TRY(session_in(request));
  if (const auto step = CORDON_TRY(step_in(request, "step"))) choice.ranges.push_back({*step, *step});
  if (const auto since = CORDON_TRY(step_in(request, "since"))) choice.ranges.push_back({*since, UINT64_MAX});
  return choice;
}

/// A relative one starts at a sandbox's workspace, and otherwise where `cordon undo` would have it start.
Result<std::vector<std::string>> paths_in(const Request& request, const char* name) {
  std::vector<std::string> paths = request.texts(name);
  for (const std::string& path : paths) {
    if (path.empty()) return fail(codes::usage, std::string("a path in '") + name + "' is empty");
  }
  const bool starts_here = CORDON_TRY(request.service.starts_here());
  CORDON_TRY(runner::resolve_step_paths(request.service.runner, paths, starts_here ? "." : ""));
  return paths;
}

}  // namespace

Result<Json> history_method(const Request& request) {
  HistoryQuery query;
  query.paths = CORDON_TRY(paths_in(request, "path"));
  query.session = CORDON_TRY(session_in(request));
  if (const Json& limit = rpc::member(request.params, "limit"); !limit.is_null()) {
    if (!limit.is_number_unsigned() || limit == 0)
      return fail(codes::usage, "'limit' must be a whole number from 1, not " + report::dump(limit));
    query.limit = limit.get<std::size_t>();
  }
  return report::to_json(CORDON_TRY(request.service.runner.history(query)));
}

Result<Json> changes_method(const Request& request) {
  return report::to_json(CORDON_TRY(request.service.runner.changes(CORDON_TRY(choice_in(request)))));
}

Result<Json> undo_method(const Request& request) {
  const Runner& runner = request.service.runner;
  UndoRequest undo{.redo = request.get<bool>("redo"),
                   .force = request.get<bool>("force"),
                   .own_steps_only = runner.session().has_value(),
                   .preview = request.get<bool>("preview")};
  undo.paths = CORDON_TRY(paths_in(request, "path"));
  undo.except = CORDON_TRY(paths_in(request, "except"));
  if (undo.redo) {
    undo.step = CORDON_TRY(step_in(request, "step"));
  } else {
    undo.steps = CORDON_TRY(choice_in(request));
  }
  return report::to_json(CORDON_TRY(runner.undo(undo)));
}

Result<Json> prune_method(const Request& request) {
  return report::to_json(CORDON_TRY(request.service.runner.prune(request.get<bool>("force"))));
}

}  // namespace cordon::sdk
