#include "calls/session/printing.hpp"

#include "base/text.hpp"
#include "calls/session/fields.hpp"
#include "calls/session/project_grants.hpp"

namespace cordon::session {
namespace {

using base::concat;

Json text_or_null(const std::optional<std::string>& text) {
  return text ? Json(*text) : Json();
}

std::string padded(std::string_view text, std::size_t width) {
  return concat(text, std::string(width - std::min(width, text.size()), ' '), "  ");
}

std::string row(std::string_view label, std::string_view value) {
  return concat("\n", padded(label, 9), value);
}

std::vector<ProjectGrant> project_grants_of(const SessionHeader& header, const Config& config) {
  return ProjectGrants(config.state_directory, header.workspace, header.target).list().grants;
}

std::string inert_note(Mode mode, Mode given_under) {
  return mode < given_under ? concat(" (inert below ", to_string(given_under), ")") : "";
}

}  // namespace

std::string status_json(const SessionHeader& header, const SessionStatus& status, const Config& config) {
  Json object;
  object["id"] = header.id;
  if (!header.target.empty()) object["in"] = header.target;
  report::set_bytes(object, "workspace", header.workspace);
  object["mode"] = to_string(status.mode);
  object["approval"] = to_string(status.approval);
  object["preset"] = status.preset;
  object["selected_preset"] = text_or_null(status.selected_preset);
  object["created"] = header.created;
  object["parent"] = text_or_null(header.parent);
  object["seed_length"] = header.seed_length;
  object["events"] = status.events;
  Json& grants = object["grants"] = Json::array();
  for (const KeptGrant& grant : status.grants) {
    Json entry = widening_json(grant.widening);
    entry["id"] = grant.id;
    entry["given_under"] = to_string(grant.given_under);
    entry["active"] = status.mode >= grant.given_under;
    grants.push_back(std::move(entry));
  }
  Json& kept_for_project = object["project_grants"] = Json::array();
  for (const ProjectGrant& grant : project_grants_of(header, config))
    kept_for_project.push_back(to_json(grant));
  return report::dump(object);
}

std::string status_text(const SessionHeader& header, const SessionStatus& status, const Config& config) {
  std::string preset = base::inert(status.preset);
  if (status.selected_preset && status.selected_preset != status.preset) {
    preset += concat(" (last selected: ", base::inert(*status.selected_preset), ")");
  }
  std::string text = concat(row("id", header.id), row("workspace", base::inert(header.workspace)),
                            row("mode", to_string(status.mode)), row("approval", to_string(status.approval)),
                            row("preset", preset), row("created", base::inert(header.created)),
                            row("events", std::to_string(status.events)));
  if (!header.target.empty()) text += row("in", header.target);
  if (header.parent) text += row("parent", base::inert(*header.parent));
  for (const KeptGrant& grant : status.grants) {
    text += row("grant " + std::to_string(grant.id),
                describe(grant.widening) + inert_note(status.mode, grant.given_under));
  }
  for (const ProjectGrant& grant : project_grants_of(header, config)) {
    text += row("project", concat("grant ", base::inert(grant.id), ": ", describe(grant.widening),
                                  inert_note(status.mode, grant.given_under)));
  }
  return text.substr(1);
}

std::string status_line(const SessionHeader& header, const SessionStatus& status) {
  return concat(header.id, "  ", base::inert(header.created), "  ", padded(to_string(status.mode), 18),
                padded(to_string(status.approval), 5), base::inert(header.workspace),
                header.target.empty() ? "" : " in " + header.target);
}

}  // namespace cordon::session
