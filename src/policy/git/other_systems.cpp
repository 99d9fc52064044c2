#include "policy/git/other_systems.hpp"

#include <algorithm>
#include <string_view>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "policy/git/config_files.hpp"
#include "policy/git/repository.hpp"

namespace cordon::policy::git {
namespace {

constexpr std::size_t max_obeyed_files = 500;

/// The file that a line of `[hooks]` or `[extensions]` runs, as it is spelled. Empty if it names none.
std::string_view script_in(std::string_view section, std::string_view line) {
  constexpr std::string_view python = "python:";
  std::string_view value = base::trimmed(line.substr(line.find('=') + 1));
  if (section == "[extensions]") return value.starts_with('!') ? "" : value;
  if (section != "[hooks]") return "";
  if (value.starts_with(python)) {
    value.remove_prefix(python.size());
    return value.contains(':') ? value.substr(0, value.rfind(':')) : "";
  }
  value = value.substr(0, value.find(' '));
  return base::has_separator(value) ? value : "";
}

void add_hgrc(const std::string& directory, std::string_view name, const std::string& top,
              OtherSystems& found) {
  const auto place_of = [](const std::string& start, std::string_view spelled) {
    return locate(start, base::expand_home(std::string(spelled)).value_or(std::string(spelled)));
  };
  const base::ResolvedPath file = place_of(directory, name);
  if (found.obeyed.size() > max_obeyed_files ||
      std::ranges::count(found.obeyed, file.path, &base::ResolvedPath::path) > 0)
    return;
  found.obeyed.push_back(file);
  constexpr std::string_view include = "%include";
  const std::string text = base::read_file(file.path, max_config_size).value_or("");
  std::string_view section;
  for (std::string_view line : base::split(text, '\n')) {
    line = base::trimmed(line);
    if (line.starts_with('[')) {
      section = line.substr(0, line.find(']') + 1);
    } else if (line.starts_with(include)) {
      add_hgrc(base::parent_of(file.path), base::trimmed(line.substr(include.size())), top, found);
    } else if (line.contains('=') && !line.starts_with('#') && !line.starts_with(';')) {
      if (const std::string_view script = script_in(section, line); !script.empty())
        found.obeyed.push_back(place_of(top, script));
    }
  }
}

/// A link or a file in place of the directory would lead elsewhere.
bool is_store(const base::ResolvedPath& place, OtherSystems& found) {
  if (!place.links.empty()) found.obeyed.push_back({.links = place.links});
  return place.kind == base::FileKind::directory;
}

void add_mercurial(const std::string& top, OtherSystems& found) {
  const base::ResolvedPath store = locate(top, ".hg");
  if (!is_store(store, found)) return;
  for (const char* name : {"hgrc", "hgrc-not-shared"}) add_hgrc(store.path, name, top, found);
  found.obeyed.push_back(locate(store.path, "sharedpath"));
  const base::ResolvedPath source = follow_pointer(base::child_of(store.path, "sharedpath"), store.path);
  if (is_store(source, found)) add_hgrc(source.path, "hgrc", top, found);
}

// Newer releases keep a repository's config in the home directory, under the id, and adopt an old file.
void add_jj(const std::string& top, OtherSystems& found) {
  const base::ResolvedPath own = locate(top, ".jj");
  if (!is_store(own, found)) return;
  for (const char* name : {"workspace-config.toml", "workspace-config-id"})
    found.obeyed.push_back(locate(own.path, name));
  base::ResolvedPath repository = locate(own.path, "repo");
  if (repository.kind == base::FileKind::regular) {
    found.obeyed.push_back(repository);
    repository = follow_pointer(repository.path, own.path);
  }
  if (!is_store(repository, found)) return;
  for (const char* name : {"config.toml", "config-id", "store/git_target"})
    found.obeyed.push_back(locate(repository.path, name));
  const std::string store = locate(repository.path, "store").path;
  base::ResolvedPath target = follow_pointer(base::child_of(store, "git_target"), store);
  if (target.kind == base::FileKind::directory) found.git_stores.push_back(std::move(target));
}

}  // namespace

OtherSystems other_systems_at(const std::string& directory) {
  OtherSystems found;
  add_mercurial(directory, found);
  add_jj(directory, found);
  return found;
}

}  // namespace cordon::policy::git
