#include "calls/session/events.hpp"

#include <map>

#include "base/process.hpp"
#include "base/text.hpp"
#include "calls/session/fields.hpp"
#include "calls/session/project_grants.hpp"
#include "policy/config/settings.hpp"

namespace cordon::session {
namespace {

using report::set_bytes;

Draft draft(std::string_view type, const Json& fields) {
  return {type, report::dump(fields)};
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
  const Policy bare;
  std::map<std::string, config::Texts> lists;
  for (const config::Setting& setting : config::settings()) {
    if (setting.logged_as.empty() || (setting.has_effect != nullptr && !setting.has_effect(policy))) continue;
    const config::Setting::Value value = setting.value_in(policy);
    if (value == setting.value_in(bare)) continue;
    const std::string key(setting.logged_as);
    if (const auto* list = std::get_if<config::Texts>(&value)) {
      base::append(lists[key], *list);
      set_bytes(object, key, lists[key]);
    } else {
      std::visit([&](const auto& held) { object[key] = held; }, value);
    }
  }
  return object;
}

}  // namespace

std::vector<Draft> settings_changed(const SessionSettings& change) {
  std::vector<Draft> drafts;
  if (change.preset) drafts.push_back(draft(types::preset, {{"preset", *change.preset}}));
  if (change.mode) drafts.push_back(draft(types::mode, {{"mode", to_string(*change.mode)}}));
  if (change.approval) drafts.push_back(draft(types::approval, {{"policy", to_string(*change.approval)}}));
  return drafts;
}

Draft processes_ended(std::size_t calls, std::string_view cause) {
  return draft(types::processes_ended, {{"calls", calls}, {"cause", cause}});
}

Draft context_given(const std::string& text) {
  return draft(types::context, {{"text", text}});
}

Draft approval_asked(const std::string& session_id, const Call& call, const Policy& policy,
                     const Widening& widening, const std::string& justification) {
  Json fields;
  fields["session"] = session_id;
  if (!policy.target.empty()) fields["in"] = policy.target;
  set_bytes(fields, "workspace", policy.workspace);
  set_call(fields, call, policy);
  if (!call.detail.empty()) fields["detail"] = call.detail;
  fields["widening"] = widening_json(widening);
  fields["justification"] = justification;
  return draft(types::asked, fields);
}

Draft approval_decided(EventNumber request, std::string_view outcome, std::string_view by,
                       std::string_view reason) {
  Json fields{{"request", request}, {"outcome", outcome}, {"by", by}};
  if (!reason.empty()) fields["reason"] = reason;
  return draft(types::decided, fields);
}

Draft grant_kept(EventNumber request, Mode given_under, const Widening& widening) {
  return draft(
      types::grant_kept,
      {{"request", request}, {"mode", to_string(given_under)}, {"widening", widening_json(widening)}});
}

Draft project_grant_kept(EventNumber request, const std::string& id, const Widening& widening) {
  return draft(types::project_grant,
               {{"request", request}, {"grant", id}, {"widening", widening_json(widening)}});
}

Draft grant_revoked(EventNumber grant) {
  return draft(types::grant_revoked, {{"grant", grant}});
}

Draft call_started(const Call& call, const CallPolicy& policy) {
  Json fields;
  set_call(fields, call, policy.policy);
  if (Json effective = effective_settings(policy.policy); !effective.empty())
    fields["effective"] = std::move(effective);
  if (!policy.kept.empty()) fields["kept"] = widening_json(policy.kept);
  for (const ProjectGrant& grant : policy.project_grants) fields["project_grants"].push_back(to_json(grant));
  if (policy.approved) {
    fields["request"] = policy.approved->request;
    fields["widening"] = widening_json(policy.approved->widening);
  }
  return draft(types::call_started, fields);
}

Draft credential_used(EventNumber call, const CredentialUse& use) {
  Json fields{{"call", call}, {"credential", use.credential}, {"host", use.host}, {"method", use.method}};
  set_bytes(fields, "path", use.path);
  return draft(types::credential_used, fields);
}

Draft agent_command(EventNumber call, const std::string& agent, const AgentCommand& command) {
  constexpr std::size_t max_command_bytes = 8192;
  Json fields{{"call", call}, {"number", command.number}};
  if (command.exit_code) fields["exit_code"] = *command.exit_code;
  if (command.signal) fields["signal"] = base::signal_name(*command.signal);
  if (command.has_ended) return draft(types::command_ended, fields);
  fields["agent"] = agent;
  set_bytes(fields, "command", command.command.substr(0, max_command_bytes));
  if (command.prompt != 0) fields["prompt"] = command.prompt;
  if (command.prompt != 0) set_bytes(fields, "prompt_text", command.prompt_text);
  return draft(types::command_started, fields);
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
