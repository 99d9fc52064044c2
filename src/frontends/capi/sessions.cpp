#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/printing.hpp"
#include "calls/session/standing_policy.hpp"
#include "cordon/session.hpp"
#include "frontends/capi/boundary.hpp"
#include "frontends/capi/settings.hpp"

namespace cordon::capi {
namespace {

SessionSettings read_session_settings(Settings& settings) {
  return {.mode = settings.parsed("mode", parse_mode),
          .approval = settings.parsed("approval", parse_approval_policy),
          .preset = settings.one("preset")};
}

Result<NewSession> read_new_session(Settings settings) {
  NewSession request{.workspace = settings.one("workspace").value_or(""),
                     .settings = read_session_settings(settings),
                     .parent = settings.one("parent"),
                     .fork = settings.boolean("fork").value_or(false),
                     .target = settings.one("in").value_or("")};
  CORDON_TRY(settings.finish());
  if (request.parent) return request;
  if (request.workspace.empty())
    return fail(codes::usage, "a session needs the setting 'workspace' or 'parent'");
  if (!request.settings.mode && !request.settings.preset) request.settings.mode = Mode::read_only;
  return request;
}

Result<Session> open_session(const cordon_context* context, const char* id) {
  CORDON_TRY(require({{"context", context}, {"id", id}}));
  return Session::open(context->shared->config, id);
}

/// Gives the caller the text that `print` makes of a session.
cordon_error* print_session(const cordon_context* context, const char* id, char** output,
                            Result<std::string> (*print)(const Session&, const Config&)) {
  return produce(output, [&]() -> Result<char*> {
    const Session session = CORDON_TRY(open_session(context, id));
    return copy_for_caller(CORDON_TRY(print(session, context->shared->config)));
  });
}

Result<std::string> shown(const Session& session, const Config& config) {
  return session::status_json(session.header(), CORDON_TRY(session.status(config)), config);
}

Result<std::string> logged_events(const Session& session, const Config& /*config*/) {
  std::string lines;
  CORDON_TRY(session.read_events([&](const SessionEvent& event) { lines += event.json + "\n"; }));
  return lines;
}

Result<std::string> told_context(const Session& session, const Config& config) {
  std::string text = policy_context(CORDON_TRY(session::standing_policy(session, config)));
  CORDON_TRY(session.log_context(text));
  return text;
}

}  // namespace
}  // namespace cordon::capi

using namespace cordon;
using namespace cordon::capi;

cordon_error* cordon_session_new(cordon_context* context, const char* const* settings, char** id) {
  return produce(id, [&]() -> Result<char*> {
    CORDON_TRY(require({{"context", context}}));
    const NewSession request = CORDON_TRY(read_new_session(Settings(settings)));
    // Its calls will use the same connection.
    CORDON_TRY(context->shared->environment_in(request.target));
    return copy_for_caller(CORDON_TRY(Session::create(context->shared->config, request)).id());
  });
}

cordon_error* cordon_session_set(cordon_context* context, const char* id, const char* const* settings) {
  return guarded([&]() -> Result<> {
    const Session session = CORDON_TRY(open_session(context, id));
    Settings given(settings);
    const SessionSettings change = read_session_settings(given);
    CORDON_TRY(given.finish());
    return session.set(context->shared->config, change);
  });
}

cordon_error* cordon_session_show(cordon_context* context, const char* id, char** json) {
  return print_session(context, id, json, shown);
}

cordon_error* cordon_session_log(cordon_context* context, const char* id, char** lines) {
  return print_session(context, id, lines, logged_events);
}

cordon_error* cordon_session_context(cordon_context* context, const char* id, char** text) {
  return print_session(context, id, text, told_context);
}

cordon_error* cordon_session_revoke(cordon_context* context, const char* id, const char* grant) {
  return guarded([&]() -> Result<> {
    const Session session = CORDON_TRY(open_session(context, id));
    CORDON_TRY(require({{"grant", grant}}));
    const std::optional<EventNumber> number = base::parse_number<EventNumber>(grant);
    if (number || std::string_view(grant) == "all") return session.revoke(number);
    return fail(codes::usage, "expected a grant's number or 'all', not " + base::quote(grant));
  });
}

cordon_error* cordon_session_stop(cordon_context* context, const char* id) {
  return guarded([&]() -> Result<> {
    CORDON_TRY(CORDON_TRY(open_session(context, id)).stop());
    return {};
  });
}

cordon_error* cordon_session_remove(cordon_context* context, const char* id) {
  return guarded([&]() -> Result<> {
    CORDON_TRY(require({{"context", context}, {"id", id}}));
    return Session::remove(context->shared->config, id);
  });
}
