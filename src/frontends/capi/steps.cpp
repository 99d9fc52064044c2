#include "calls/runner/steps.hpp"
#include "base/result.hpp"
#include "calls/report/json.hpp"
#include "cordon/runner.hpp"
#include "frontends/capi/boundary.hpp"
#include "frontends/capi/settings.hpp"

namespace cordon::capi {
namespace {

/// Reads the last of the settings, so ask for the others first.
Result<Runner> runner_for_steps(const cordon_context* context, Settings& settings) {
  CORDON_TRY(require({{"context", context}}));
  const Config& config = context->shared->config;
  const std::optional<std::string> workspace = settings.one("workspace");
  const std::optional<std::string> session = settings.one("session");
  const std::string target = settings.one("in").value_or("");
  CORDON_TRY(settings.finish());
  if (workspace.has_value() == session.has_value())
    return fail(codes::usage, "give either the setting 'workspace' or 'session'");

  RunnerSetup setup{.config = config, .workspace = workspace, .target = target};
  if (session) setup.session = CORDON_TRY(Session::open(config, *session));
  if (session && target.empty()) setup.target = setup.session->header().target;
  setup.environment = CORDON_TRY(context->shared->environment_in(setup.target));
  return session ? Runner::create(std::move(setup)) : runner::for_steps(std::move(setup));
}

report::Json steps_json(const std::vector<Step>& steps) {
  report::Json json{{"schema_version", report::schema_version}, {"steps", report::Json::array()}};
  for (const Step& step : steps) json["steps"].push_back(report::to_json(step));
  return json;
}

Result<report::Json> restore_steps(const cordon_context* context, Settings settings) {
  UndoRequest request{.step = settings.number("step"),
                      .since = settings.boolean("since").value_or(false),
                      .redo = settings.boolean("redo").value_or(false),
                      .paths = settings.all("path"),
                      .force = settings.boolean("force").value_or(false)};
  if (request.since && !request.step) settings.reject("since", "it needs the setting 'step'");
  if (request.redo && (request.since || !request.paths.empty()))
    settings.reject("redo", "it takes neither 'since' nor 'path'");
  const Runner runner = CORDON_TRY(runner_for_steps(context, settings));
  request.own_steps_only = runner.session().has_value();
  for (std::string& path : request.paths) path = CORDON_TRY(runner::path_to_restore(runner, path));

  const UndoResult result = CORDON_TRY(runner.undo(request));
  report::Json json = steps_json(result.steps);
  json["changes"] = report::to_json(result.changes);
  json["not_restored"] = result.not_restored;
  report::set_bytes(json, "conflicts", result.conflicts);
  if (!result.conflicts.empty()) json["blocked_step"] = result.blocked_step;
  return json;
}

}  // namespace
}  // namespace cordon::capi

using namespace cordon;
using namespace cordon::capi;

cordon_error* cordon_history(cordon_context* context, const char* const* settings, char** json) {
  return produce(json, [&]() -> Result<char*> {
    Settings given(settings);
    const Runner runner = CORDON_TRY(runner_for_steps(context, given));
    return copy_for_caller(report::dump(steps_json(CORDON_TRY(runner.history()))));
  });
}

cordon_error* cordon_changes(cordon_context* context, const char* const* settings, char** json) {
  return produce(json, [&]() -> Result<char*> {
    Settings given(settings);
    const std::optional<std::uint64_t> number = given.number("step");
    const Runner runner = CORDON_TRY(runner_for_steps(context, given));
    return copy_for_caller(report::dump(report::to_json(CORDON_TRY(runner.step(number)))));
  });
}

cordon_error* cordon_undo(cordon_context* context, const char* const* settings, char** json) {
  return produce(json, [&]() -> Result<char*> {
    return copy_for_caller(report::dump(CORDON_TRY(restore_steps(context, Settings(settings)))));
  });
}
