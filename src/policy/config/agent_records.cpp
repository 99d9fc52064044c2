#include "policy/config/agent_records.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <set>
#include <utility>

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

/// As JavaScript holds a path.
std::u16string utf16_units(std::string_view text) {
  std::u16string units;
  while (!text.empty()) {
    const std::size_t length = base::utf8_sequence_length(text);
    const char32_t point = length == 0 ? U'\ufffd' : base::code_point(text.substr(0, length));
    if (point > 0xffff) units += static_cast<char16_t>(0xd800 + ((point - 0x10000) >> 10));
    units += static_cast<char16_t>(point > 0xffff ? 0xdc00 + (point & 0x3ff) : point);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return units;
}

std::string with_dashes(std::string_view path) {
  std::string name;
  for (const char16_t unit : utf16_units(path))
    name += unit < 0x80 && is_letter_or_digit(static_cast<char>(unit)) ? static_cast<char>(unit) : '-';
  return name;
}

/// Claude Code cuts a long name, and adds a hash of the path in base 36.
std::string claudes_name_for(std::string_view path) {
  constexpr std::size_t longest_name = 200;
  constexpr std::string_view digits = "0123456789abcdefghijklmnopqrstuvwxyz";
  std::string name = with_dashes(path);
  if (name.size() <= longest_name) return name;
  std::uint32_t hash = 0;
  for (const char16_t unit : utf16_units(path)) hash = (hash * 31) + unit;
  std::string end;
  for (std::int64_t rest = std::abs(std::int64_t{static_cast<std::int32_t>(hash)}); rest > 0 || end.empty();
       rest /= std::ssize(digits))
    end.insert(end.begin(), digits[rest % std::ssize(digits)]);
  return base::concat(name.substr(0, longest_name), "-", end);
}

std::string pis_name_for(std::string path) {
  std::ranges::replace_if(path, [](char byte) { return byte == '/' || byte == '\\' || byte == ':'; }, '-');
  return base::concat("-", path, "--");
}

/// The worktrees that an agent makes in a project are a part of it.
bool is_named_after(std::string_view name, const std::string& project, const std::string& agent) {
  const std::string worktrees = base::child_of(project, base::concat(".", agent, "/worktrees"));
  if (name == with_dashes(project) || name == claudes_name_for(project) || name == pis_name_for(project) ||
      name.starts_with(with_dashes(worktrees) + "-"))
    return true;
  // Where the name is cut before that.
  return std::ranges::any_of(base::list_directory(worktrees), [&](const std::string& each) {
    return name == claudes_name_for(base::child_of(worktrees, each));
  });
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

bool is_of_project(const Part& record, const AgentProfile& profile, const Places& places) {
  if (record.key.empty()) {
    return std::ranges::any_of(places.project_names, [&](const std::string& project) {
      return is_named_after(base::name_of(record.path), project, profile.name);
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

struct SortedRecords {
  Paths own;
  Paths others;
};

Result<SortedRecords> sort_records(const AgentProfile& profile, const Places& places) {
  const base::PathSet settings(CORDON_TRY(places.find(profile.settings)));
  const Paths shared = CORDON_TRY(places.find(profile.linked));
  // With what lies beside it under a longer name, such as a database's log.
  const auto is_shared = [&](const std::string& path) {
    return std::ranges::any_of(shared, [&](const std::string& each) { return path.starts_with(each); });
  };
  Paths own;
  Paths others;
  for (const Part& record : CORDON_TRY(places.find_parts(record_entries(profile, places)))) {
    // Through a link, a command could have anything hidden from the next run.
    const Result<base::ResolvedPath> found = base::resolve_path(record.path);
    if (!found || found->kind == base::FileKind::absent || !found->links.empty() ||
        settings.has_any_within(found->path) || is_shared(found->path))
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
  return SortedRecords{std::move(own), std::move(others)};
}

}  // namespace

std::vector<std::string> record_entries(const AgentProfile& profile, const Places& places) {
  std::vector<std::string> entries = profile.records;
  if (!places.own.empty()) entries.emplace_back("{state}/cordon-projects/*");
  return entries;
}

Result<Paths> records_of_other_projects(const AgentProfile& profile, const Places& places) {
  SortedRecords records = CORDON_TRY(sort_records(profile, places));
  return by_period(std::move(records.others), records.own);
}

Result<Paths> each_record_of_other_projects(const AgentProfile& profile, const Places& places) {
  return CORDON_TRY(sort_records(profile, places)).others;
}

bool names_another_project(const Part& record, const AgentProfile& profile, const Places& places) {
  const bool names_one =
      record.key.empty() ? base::name_of(record.path).starts_with('-') : !project_named_in(record).empty();
  return names_one && !is_of_project(record, profile, places);
}

}  // namespace cordon::config
