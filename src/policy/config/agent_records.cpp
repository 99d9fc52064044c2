#include "policy/config/agent_records.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/config/agent_record_names.hpp"
#include "policy/git/disk.hpp"

namespace cordon::config {
namespace {

/// The first value of that name near the start of a file: in JSON, or on a line `KEY: VALUE` or `KEY =
/// VALUE`. With no key, its first line.
std::string value_in_file(const std::string& file, std::string_view key) {
  constexpr std::size_t start_bytes = 8192;
  const std::string text = "\n" + policy::git::read_part(file, 0, start_bytes);
  std::size_t at = key.empty() ? 1 : std::string::npos;
  for (const std::string& opening :
       {base::concat("\"", key, "\":"), base::concat("\n", key, ": "), base::concat("\n\t", key, " = ")}) {
    if (const std::size_t found = text.find(opening); !key.empty() && found < at) at = found + opening.size();
  }
  at = text.find_first_not_of(' ', at);
  if (at == std::string::npos) return "";
  const char end = text[at] == '"' || text[at] == '\'' ? text[at++] : '\n';
  std::string value;
  for (; at < text.size() && text[at] != end; ++at)
    value += text[at] == '\\' && end == '"' && at + 1 < text.size() ? text[++at] : text[at];
  return value;
}

/// For a directory, the key is FILE or FILE:KEY.
std::string project_named_in(const Part& record) {
  if (!base::is_directory(record.path)) return value_in_file(record.path, record.key);
  const std::size_t colon = std::min(record.key.find(':'), record.key.size());
  std::string file = record.key.substr(0, colon);
  base::replace_all(file, "{name}", base::name_of(record.path));
  return value_in_file(base::child_of(record.path, file),
                       record.key.substr(std::min(colon + 1, record.key.size())));
}

bool is_of_project(const Part& record, const AgentProfile& profile, const Places& places) {
  return record.key.empty() ? is_named_after_project(base::name_of(record.path), profile, places)
                            : is_in_project(project_named_in(record), places);
}

/// Empty unless the name ends in a UUID, with or without an extension.
std::string id_in(std::string_view name) {
  constexpr std::size_t uuid_length = 36;
  name = name.substr(0, name.find('.'));
  if (name.starts_with("rollout-")) name.remove_prefix(name.size() - std::min(name.size(), uuid_length));
  const bool is_id = name.size() == uuid_length && name[0] != '-' &&
                     name.find_first_not_of("0123456789abcdef-") == std::string_view::npos;
  return is_id ? std::string(name) : "";
}

/// Claude Code has a directory of them for each project. Of Codex's, each is a record.
std::set<std::string> conversations_in(const Paths& records) {
  std::set<std::string> ids;
  for (const std::string& record : records) {
    if (base::name_of(record).starts_with("rollout-")) {
      ids.insert(id_in(base::name_of(record)));
      continue;
    }
    for (const std::string& name : base::list_directory(record)) ids.insert(id_in(name));
  }
  ids.erase("");
  return ids;
}

/// Each hidden path costs a mount, so a year, month or day that is over, and has nothing of `own`, goes
/// whole.
Paths by_period(Paths others, const Paths& own) {
  const auto is_period = [](const std::string& path) {
    return base::parse_number<unsigned>(base::name_of(path)).has_value();
  };
  base::PathSet open(own);
  const auto is_dated = [&](const std::string& path) { return is_period(base::parent_of(path)); };
  // By the directory above the years.
  std::map<std::string, std::string> latest;
  for (const Paths* paths : std::initializer_list<const Paths*>{&others, &own}) {
    for (const std::string& path : *paths) {
      std::string top = base::parent_of(path);
      while (is_period(top)) top = base::parent_of(top);
      if (is_dated(path)) latest[top] = std::max(latest[top], path);
    }
  }
  for (const auto& [top, path] : latest) open.insert(path);
  for (std::string& path : others) {
    while (is_dated(path) && !open.has_any_within(base::parent_of(path))) path = base::parent_of(path);
  }
  return base::outermost(std::move(others));
}

/// With what lies beside it under a longer name, such as a database's log.
bool is_shared(const std::string& path, const Paths& linked) {
  return std::ranges::any_of(linked, [&](const std::string& each) { return path.starts_with(each); });
}

}  // namespace

Result<SortedRecords> sort_records(const AgentProfile& profile, const Places& places) {
  const base::PathSet settings(CORDON_TRY(places.find(profile.settings)));
  const Paths shared = CORDON_TRY(places.find(profile.linked));
  Paths own;
  Paths others;
  for (const Part& record : CORDON_TRY(places.find_parts(record_entries(profile, places)))) {
    // Through a link, a command could have anything hidden from the next run.
    const Result<base::ResolvedPath> found = base::resolve_path(record.path);
    if (!found || found->kind == base::FileKind::absent || !found->links.empty() ||
        settings.has_any_within(found->path) || is_shared(found->path, shared))
      continue;
    (found->path == places.own || is_of_project(record, profile, places) ? own : others)
        .push_back(found->path);
  }
  // A command can give a transcript the name of another project's.
  std::set<std::string> conversations = conversations_in(own);
  if (!conversations.empty()) {
    for (const std::string& id : conversations_in(others)) conversations.erase(id);
  }
  std::erase_if(others,
                [&](const std::string& path) { return conversations.contains(id_in(base::name_of(path))); });
  return SortedRecords{std::move(own), std::move(others), std::move(conversations)};
}

std::vector<std::string> record_entries(const AgentProfile& profile, const Places& places) {
  std::vector<std::string> entries = profile.records;
  if (!places.own.empty()) entries.emplace_back("{state}/cordon-projects/*");
  return entries;
}

Result<Paths> records_of_other_projects(const AgentProfile& profile, const Places& places) {
  SortedRecords records = CORDON_TRY(sort_records(profile, places));
  return by_period(std::move(records.others), records.own);
}

bool is_in_project(const std::string& path, const Places& places) {
  return base::is_tidy(path) &&
         (base::is_within(path, places.projects[0]) || base::contains(places.project_names, path));
}

bool is_for_another_project(const Part& record, const AgentProfile& profile, const Places& places) {
  if (!record.key.empty()) return !is_of_project(record, profile, places);
  if (is_name_of_another_project(record.path, profile, places)) return true;
  // A file right in the state serves every project. Elsewhere, one that names no project belongs to a run.
  const auto holds_it = [&](const Part& part) { return is_within_pattern(record.path, part.path); };
  const bool is_benign =
      std::ranges::any_of(places.patterns(profile.benign).value_or(std::vector<Part>()), holds_it);
  return base::contains(places.state, base::parent_of(record.path)) && !is_benign &&
         !is_shared(record.path, places.find(profile.linked).value_or(Paths()));
}

bool is_name_of_another_project(const std::string& record, const AgentProfile& profile,
                                const Places& places) {
  if (!places.own.empty() && base::parent_of(record) == base::parent_of(places.own))
    return record != places.own;
  return base::name_of(record).starts_with('-') &&
         !is_named_after_project(base::name_of(record), profile, places);
}

Result<std::vector<Part>> filtered_stores(const AgentProfile& profile, const Places& places) {
  std::vector<Part> stores;
  for (Part& store : CORDON_TRY(places.patterns(profile.filtered))) {
    const Result<base::ResolvedPath> found = base::resolve_path(store.path);
    if (found && found->links.empty() && base::is_within_any(base::parent_of(store.path), places.state))
      stores.push_back(std::move(store));
  }
  return stores;
}

}  // namespace cordon::config
