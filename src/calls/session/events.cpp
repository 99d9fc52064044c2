#include "calls/session/events.hpp"

#include "base/text.hpp"
#include "calls/session/fields.hpp"

namespace cordon::session {
namespace {

using report::set_bytes;

Draft draft(std::string_view type, const Json& fields) {
  return {type, report::dump(fields)};
}

Draft draft(std::string_view type, const char* key, Json value) {
  Json fields;
  fields[key] = std::move(value);
  return draft(type, fields);
}

void set_call(Json& fields, const Call& call, const Policy& policy) {
  fields["tool"] = call.tool;
  if (!call.command.empty()) set_bytes(fields, "command", call.command);
  if (!call.path.empty()) set_bytes(fields, "path", call.path);
  set_bytes(fields, "directory", call.directory.empty() ? policy.workspace : call.directory);
  fields["mode"] = to_string(policy.mode);
}

/// How `policy` departs from its bare mode, whether by config, preset, flag or grant.
Json effective_settings(const Policy& policy) {
  Json object = Json::object();
  if (policy.mode == Mode::danger_full_access) return object;
  const auto add = [&](const char* key, const std::vector<std::string>& list) {
    if (!list.empty()) set_bytes(object, key, list);
  };
  const Guards& guards = policy.guards;
  std::vector<std::string> write = policy.write;
  if (policy.mode == Mode::workspace_write) base::append(write, policy.standing_write);
  add("write", write);
  add("devices", policy.devices);
  add("protect", guards.protect);
  add("hide", guards.hide);
  add("read", guards.reveal);
  add("sockets", guards.allow_sockets);
  if (guards.network != Network::on) object["network"] = guards.network == Network::off ? "off" : "hosts";
  if (guards.network == Network::hosts) add("hosts", guards.allow_hosts);
  if (policy.temp != TempArea::shared) object["temp"] = to_string(policy.temp);
  if (guards.protect_git == Demand::off) object["protect_git"] = false;
  if (guards.sockets == Demand::off) object["guard_sockets"] = false;
  if (guards.scrub_environment) object["scrub_environment"] = true;
  if (policy.require_full) object["require_full"] = true;
  if (!policy.watch) object["watch"] = false;
  return object;
}

}  // namespace

std::vector<Draft> settings_changed(const SessionSettings& change) {
  std::vector<Draft> drafts;
  if (change.preset) drafts.push_back(draft(types::preset, "preset", *change.preset));
  if (change.mode) drafts.push_back(draft(types::mode, "mode", to_string(*change.mode)));
  if (change.approval) drafts.push_back(draft(types::approval, "policy", to_string(*change.approval)));
  return drafts;
}

Draft context_given(const std::string& text) {
  return draft(types::context, "text", text);
}

Draft approval_asked(const std::string& session_id, const Call& call, const Policy& policy,
                     const Widening& widening, const std::string& justification) {
  Json fields;
  fields["session"] = session_id;
  set_bytes(fields, "workspace", policy.workspace);
  set_call(fields, call, policy);
  if (!call.detail.empty()) fields["detail"] = call.detail;
  fields["widening"] = widening_json(widening);
  fields["justification"] = justification;
  return draft(types::asked, fields);
}

Draft approval_decided(EventNumber request, std::string_view outcome, std::string_view by,
                       std::string_view reason) {
  Json fields;
  fields["request"] = request;
  fields["outcome"] = outcome;
  fields["by"] = by;
  if (!reason.empty()) fields["reason"] = reason;
  return draft(types::decided, fields);
}

Draft grant_kept(EventNumber request, Mode given_under, const Widening& widening) {
  Json fields;
  fields["request"] = request;
  fields["mode"] = to_string(given_under);
  fields["widening"] = widening_json(widening);
  return draft(types::grant_kept, fields);
}

Draft grant_revoked(EventNumber grant) {
  return draft(types::grant_revoked, "grant", grant);
}

Draft call_started(const Call& call, const CallPolicy& policy) {
  Json fields;
  set_call(fields, call, policy.policy);
  if (Json effective = effective_settings(policy.policy); !effective.empty())
    fields["effective"] = std::move(effective);
  if (!policy.kept.empty()) fields["kept"] = widening_json(policy.kept);
  if (policy.approved) {
    fields["request"] = policy.approved->request;
    fields["widening"] = widening_json(policy.approved->widening);
  }
  return draft(types::call_started, fields);
}

Draft call_ended(EventNumber call, const Outcome& outcome) {
  Json fields = report::to_json(outcome);
  fields["cancelled"] = outcome.cancelled;
  fields["call"] = call;
  return draft(types::call_ended, fields);
}

Draft call_ended(EventNumber call, const Result<>& result) {
  Json fields = result ? Json::object() : report::to_json(result.error());
  fields["call"] = call;
  return draft(types::call_ended, fields);
}

}  // namespace cordon::session
