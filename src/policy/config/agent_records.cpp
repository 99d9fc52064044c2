#include "policy/config/agent_records.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/git/disk.hpp"

namespace cordon::config {
namespace {

bool is_letter_or_digit(char byte) {
  return (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

std::string_view without_punctuation_before(std::string_view text) {
  return text.substr(std::ranges::find_if(text, is_letter_or_digit) - text.begin());
}

/// Agents name a directory after the project's path, with dashes for its punctuation. Two in a row after the
/// path stand for `/.`, as before `.claude/worktrees`.
bool is_named_after(std::string_view name, std::string_view project) {
  // Claude Code puts a digest in place of the rest.
  constexpr std::size_t longest_name = 200;
  name = name.substr(0, longest_name);
  const bool is_cut = name.size() == longest_name;
  while (!(project = without_punctuation_before(project)).empty()) {
    name = without_punctuation_before(name);
    const auto length = std::ranges::find_if_not(project, is_letter_or_digit) - project.begin();
    if (is_cut && project.starts_with(name)) return true;
    if (!name.starts_with(project.substr(0, length))) return false;
    name.remove_prefix(length);
    project.remove_prefix(length);
    if (!name.empty() && is_letter_or_digit(name[0])) return false;
  }
  return without_punctuation_before(name).empty() || name.starts_with("--");
}

/// The text of the file `key` in a directory, or the first JSON string of that name in a file.
std::string project_named_in(const Part& record) {
  constexpr std::size_t start_bytes = 8192;
  if (base::kind_of(record.path) == base::FileKind::directory) {
    std::string text = policy::git::read_part(base::child_of(record.path, record.key), 0, start_bytes);
    return text.substr(0, text.find('\n'));
  }
  const std::string text = policy::git::read_part(record.path, 0, start_bytes);
  const std::string opening = base::concat("\"", record.key, "\":\"");
  const std::size_t start = text.find(opening);
  std::string value;
  if (start == std::string::npos) return value;
  for (std::size_t at = start + opening.size(); at + 1 < text.size() && text[at] != '"'; ++at)
    value += text[at] == '\\' ? text[++at] : text[at];
  return value;
}

bool is_of_project(const Part& record, const Places& places) {
  if (record.key.empty()) {
    return std::ranges::any_of(places.project_names, [&](const std::string& project) {
      return is_named_after(base::name_of(record.path), project);
    });
  }
  const std::string project = project_named_in(record);
  return base::is_tidy(project) &&
         (base::is_within(project, places.projects[0]) || base::contains(places.project_names, project));
}

/// Empty unless the name is a UUID, with or without an extension.
std::string id_in(std::string_view name) {
  constexpr std::size_t uuid_length = 36;
  name = name.substr(0, name.find('.'));
  const bool is_id = name.size() == uuid_length && name[0] != '-' &&
                     name.find_first_not_of("0123456789abcdef-") == std::string_view::npos;
  return is_id ? std::string(name) : "";
}

std::set<std::string> conversations_in(const Paths& directories) {
  std::set<std::string> ids;
  for (const std::string& directory : directories) {
    for (const std::string& name : base::list_directory(directory)) ids.insert(id_in(name));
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

}  // namespace

Result<Paths> records_of_other_projects(const AgentProfile& profile, const Places& places) {
  std::vector<std::string> entries = profile.records;
  if (!places.own.empty()) entries.emplace_back("{state}/cordon-projects/*");
  const base::PathSet settings(CORDON_TRY(places.find(profile.settings)));
  const Paths shared = CORDON_TRY(places.find(profile.linked));
  // With what lies beside it under a longer name, such as a database's log.
  const auto is_shared = [&](const std::string& path) {
    return std::ranges::any_of(shared, [&](const std::string& each) { return path.starts_with(each); });
  };
  Paths own;
  Paths others;
  for (const Part& record : CORDON_TRY(places.find_parts(entries))) {
    // Through a link, a command could have anything hidden from the next run.
    const Result<base::ResolvedPath> found = base::resolve_path(record.path);
    if (!found || found->kind == base::FileKind::absent || !found->links.empty() ||
        settings.has_any_within(found->path) || is_shared(found->path))
      continue;
    (found->path == places.own || is_of_project(record, places) ? own : others).push_back(found->path);
  }
  // A command can give a transcript the name of another project's.
  std::set<std::string> conversations = conversations_in(own);
  if (!conversations.empty()) {
    for (const std::string& id : conversations_in(others)) conversations.erase(id);
  }
  std::erase_if(others, [&](const std::string& path) { return conversations.contains(id_in(base::name_of(path))); });
  return by_period(std::move(others), own);
}

}  // namespace cordon::config
