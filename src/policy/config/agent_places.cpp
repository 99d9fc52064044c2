#include "policy/config/agent_places.hpp"

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/listing.hpp"
#include "base/text.hpp"
#include "policy/config/choice.hpp"
#include "policy/git/opening.hpp"

namespace cordon::config {
namespace {

/// Expands a leading `${VARIABLE:-DEFAULT}`, and then `~`.
Result<std::string> expand_start(const std::string& entry) {
  if (!entry.starts_with("${")) return base::expand_home(entry);
  const std::size_t middle = entry.find(":-");
  const std::size_t end = entry.find('}');
  if (end == std::string::npos || middle > end)
    return fail(codes::config_invalid, "expected ${VARIABLE:-DEFAULT} at the start of " + base::quote(entry));
  const std::string start = base::variable(entry.substr(2, middle - 2).c_str())
                                .value_or(entry.substr(middle + 2, end - middle - 2));
  return base::anchor_path(start + entry.substr(end + 1));
}

bool name_fits(std::string_view pattern, std::string_view name) {
  return pattern.contains('*') ? base::matches_name(std::string(pattern), std::string(name))
                               : pattern == name;
}

void add_matches(const std::string& pattern, std::size_t from, Paths& found) {
  const std::size_t star = pattern.find('*', from);
  if (star == std::string::npos) return found.push_back(pattern);
  const std::size_t start = pattern.rfind('/', star) + 1;
  const std::size_t end = std::min(pattern.find('/', star), pattern.size());
  const std::string directory = pattern.substr(0, start);
  Paths names = base::list_directory(directory);
  std::ranges::sort(names);
  for (const std::string& name : names) {
    if (!name_fits(std::string_view(pattern).substr(start, end - start), name)) continue;
    const std::string path = base::concat(directory, name, pattern.substr(end));
    if (pattern.find('*', end) != std::string::npos) {
      add_matches(path, start + name.size(), found);
    } else if (const base::FileKind kind = base::kind_of(path);
               kind != base::FileKind::absent && (kind != base::FileKind::link || base::resolve_path(path))) {
      found.push_back(path);
    }
  }
}

Part part_of(const std::string& entry) {
  const std::size_t mark = entry.rfind('#');
  return {entry.substr(0, mark), mark == std::string::npos ? "" : entry.substr(mark + 1)};
}

}  // namespace

Result<Places> Places::of(const AgentProfile& profile, const std::string& workspace) {
  Places places;
  for (const std::string& entry : profile.state)
    places.state.push_back(CORDON_TRY(resolve_unplanted(CORDON_TRY(expand_start(entry)), workspace)));
  if (!profile.linked.empty())
    places.own = CORDON_TRY(places.find({"{state}/cordon-projects/" + base::stable_digest(workspace)}))[0];
  places.projects = {workspace};
  for (std::string above = base::current_directory().value_or(workspace);
       above != workspace && base::is_within(above, workspace); above = base::parent_of(above))
    places.projects.push_back(above);
  places.project_names = places.projects;
  // Only such a repository is known not to be a command's invention.
  if (const policy::git::Opening repository = policy::git::find_opening(workspace, {workspace});
      repository.is_open()) {
    places.project_names.push_back(repository.work_tree);
    if (base::name_of(repository.directory) == ".git")
      places.project_names.push_back(base::parent_of(repository.directory));
  }
  return places;
}

Result<std::vector<std::pair<std::string, std::size_t>>> Places::anchored(const std::string& entry) const {
  constexpr std::string_view first_state = "{state}";
  std::vector<std::pair<std::string, std::size_t>> found;
  if (entry.starts_with(first_state)) {
    if (state.empty())
      return fail(codes::config_invalid, base::quote(entry) + " needs its profile to have `state`");
    found.emplace_back(state[0] + entry.substr(first_state.size()), state[0].size());
  } else if (const std::string path = CORDON_TRY(expand_start(entry)); base::is_absolute(path)) {
    found.emplace_back(path, entry.contains('*') ? 0 : path.size());
  } else {
    for (const std::string& project : projects)
      found.emplace_back(base::child_of(project, path), project.size());
  }
  return found;
}

Result<Paths> Places::find(const std::vector<std::string>& entries) const {
  Paths found;
  for (const std::string& entry : entries) {
    for (const auto& [pattern, start] : CORDON_TRY(anchored(entry))) add_matches(pattern, start, found);
  }
  return found;
}

Result<std::vector<Part>> Places::find_parts(const std::vector<std::string>& entries) const {
  std::vector<Part> parts;
  for (const std::string& entry : entries) {
    const Part given = part_of(entry);
    for (std::string& path : CORDON_TRY(find({given.path}))) parts.push_back({std::move(path), given.key});
  }
  return parts;
}

Result<std::vector<Part>> Places::patterns(const std::vector<std::string>& entries) const {
  std::vector<Part> parts;
  for (const std::string& entry : entries) {
    const Part given = part_of(entry);
    for (const auto& [pattern, start] : CORDON_TRY(anchored(given.path)))
      parts.push_back({pattern, given.key});
  }
  return parts;
}

bool is_within_pattern(std::string_view path, std::string_view pattern) {
  if (!pattern.contains('*')) return base::is_within(path, pattern);
  const std::vector<std::string_view> wanted = base::split(pattern, '/');
  return std::ranges::mismatch(wanted, base::split(path, '/'), name_fits).in1 == wanted.end();
}

std::string installed_program(const AgentProfile& profile) {
  Paths candidates{base::expand_home(profile.program).value_or("")};
  if (!profile.program.contains('/')) {
    candidates.clear();
    const std::string search = base::variable("PATH").value_or("");
    for (const std::string_view directory : base::split(search, base::conventions.list_separator)) {
      if (base::is_absolute(directory)) candidates.push_back(base::child_of(directory, profile.program));
    }
  }
  const auto found = std::ranges::find_if(candidates, base::is_executable_file);
  return found == candidates.end() ? "" : *found;
}

}  // namespace cordon::config
