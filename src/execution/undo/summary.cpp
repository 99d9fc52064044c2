#include "execution/undo/summary.hpp"

#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::undo {
namespace {

using enum ChangedPath::Kind;

/// What other programs run or obey without being asked to, at any depth. Each covers what lies below it.
constexpr std::string_view obeyed_paths[] = {
    // Git's hook managers
    "/.husky/", "/.githooks/", "/.pre-commit-config.yaml/", "/lefthook.yml/", "/.lefthook.yml/",
    // Shells
    "/.envrc/", "/mise.toml/", "/.mise.toml/", "/.bashrc/", "/.bash_profile/", "/.profile/", "/.zshrc/",
    "/.gitconfig/",
    // Editors
    "/.vscode/tasks.json/", "/.vscode/settings.json/", "/.vscode/launch.json/", "/.vscode/mcp.json/",
    "/.zed/tasks.json/", "/.zed/settings.json/", "/.idea/runConfigurations/", "/.devcontainer/",
    "/.nvim.lua/", "/.exrc/", "/.dir-locals.el/",
    // Agents
    "/.mcp.json/", "/.claude/settings.json/", "/.claude/settings.local.json/", "/.claude/hooks/",
    "/.claude/commands/", "/.claude/agents/", "/.claude/skills/", "/.codex/config.toml/",
    "/.cursor/mcp.json/", "/.cursor/hooks.json/", "/.cursor/rules/", "/.gemini/settings.json/",
    "/opencode.json/", "/AGENTS.md/", "/CLAUDE.md/", "/GEMINI.md/",
    // CI
    "/.github/workflows/", "/.github/actions/", "/.gitlab-ci.yml/", "/.circleci/", "/.buildkite/",
    "/Jenkinsfile/", "/azure-pipelines.yml/"};

bool controls_git(std::string_view path) {
  if (path.ends_with("/.git")) return true;
  const std::size_t start = path.find("/.git/");
  if (start == std::string_view::npos) return false;
  const std::string_view inside = path.substr(start + 5);
  if (inside.contains("/refs/")) return false;
  return inside.ends_with("/config") || inside.ends_with("/config.worktree") || inside.ends_with("/hooks") ||
         (inside.contains("/hooks/") && !inside.ends_with(".sample"));
}

/// A directory that was moved into place brings its contents, which are not listed.
bool runs_outside(const std::string& path, bool brings_contents) {
  if (controls_git(path)) return true;
  if (path.contains("/node_modules/")) return false;
  const std::string closed = path + "/";
  const std::string name = base::concat("/", base::name_of(path), "/");
  return std::ranges::any_of(obeyed_paths, [&](std::string_view obeyed) {
    return closed.contains(obeyed) || (brings_contents && obeyed.starts_with(name));
  });
}

}  // namespace

void ChangeList::add(ChangedPath next, bool is_directory) {
  const auto [place, is_first] =
      paths_.try_emplace(std::move(next.path), next.change, next.from, is_directory);
  if (is_first) return;
  Listed& listed = place->second;
  listed.is_directory = is_directory;
  if (listed.change == created && next.change == deleted) {
    paths_.erase(place);
  } else if (listed.change == deleted && next.change == created) {
    listed.change = modified;
  } else if (next.change == deleted || next.change == moved) {
    listed = {next.change, std::move(next.from), is_directory};
  }
}

void ChangeList::add(const std::vector<journal::Entry>& step) {
  std::multimap<std::uint64_t, const journal::Entry*> left;
  for (const journal::Entry& entry : step) {
    if (entry.object != 0 && !entry.keeps_object()) left.emplace(entry.object, &entry);
  }
  std::vector<std::pair<ChangedPath, bool>> arrived;
  for (const journal::Entry& entry : step) {
    if (!entry.is_changed || !entry.after.exists()) continue;
    ChangedPath change{entry.is, entry.keeps_object() ? modified : created};
    if (const auto source = left.find(entry.object_after); source != left.end() && !entry.keeps_object()) {
      change = {entry.is, moved, source->second->was};
      left.erase(source);
    }
    arrived.emplace_back(std::move(change), entry.after.is_directory());
  }
  for (const auto& [object, entry] : left) add({entry->is.empty() ? entry->was : entry->is, deleted});
  for (auto& [change, is_directory] : arrived) add(std::move(change), is_directory);
}

Changes ChangeList::summary(std::size_t max_paths) const {
  Changes changes;
  for (const auto& [path, listed] : paths_) {
    ++(listed.change == created    ? changes.created
       : listed.change == modified ? changes.modified
       : listed.change == deleted  ? changes.deleted
                                   : changes.moved);
    if (changes.paths.size() < max_paths) {
      changes.paths.push_back({path, listed.change, listed.from});
    } else {
      ++changes.paths_omitted;
    }
    const bool is_moved = listed.change == moved;
    if (listed.change != deleted && (is_moved || !listed.is_directory) &&
        changes.runs_outside.size() < std::max(max_paths, max_listed_changes) && runs_outside(path, is_moved))
      changes.runs_outside.push_back(path);
  }
  return changes;
}

std::string describe_counts(const Changes& changes) {
  std::vector<std::string> parts;
  for (const auto& [count, kind] :
       {std::pair(changes.created, created), std::pair(changes.modified, modified),
        std::pair(changes.moved, moved), std::pair(changes.deleted, deleted)}) {
    if (count > 0) parts.push_back(base::concat(std::to_string(count), " ", to_string(kind)));
  }
  return parts.empty() ? "no changes" : base::join(parts, ", ");
}

std::string list_changes(const Changes& changes, std::string_view workspace) {
  constexpr std::size_t width = 10;
  const auto shown = [&](const std::string& path) { return base::inert(shown_path(path, workspace)); };
  std::string lines;
  for (const auto& [path, change, from] : changes.paths) {
    lines += base::concat("  ", to_string(change), std::string(width - to_string(change).size(), ' '),
                          from.empty() ? "" : shown(from) + " -> ", shown(path), "\n");
  }
  if (changes.paths_omitted > 0)
    lines += base::concat("  and ", std::to_string(changes.paths_omitted), " more\n");
  return lines;
}

std::string_view shown_path(std::string_view path, std::string_view workspace) {
  if (!base::is_within(path, workspace) || base::is_root(workspace)) return path;
  return path == workspace ? "." : path.substr(workspace.size() + 1);
}

std::string note_on_runs_outside(const Changes& changes, std::string_view workspace) {
  constexpr std::size_t max_named = 3;
  const std::vector<std::string>& paths = changes.runs_outside;
  if (paths.empty()) return "";
  std::vector<std::string> named;
  for (std::size_t at = 0; at < std::min(max_named, paths.size()); ++at)
    named.push_back(base::quote(shown_path(paths[at], workspace)));
  return base::concat("changed ", base::join(named, ", "), paths.size() > max_named ? " and more" : "",
                      ", which programs outside the sandbox will run or obey");
}

}  // namespace cordon::undo
