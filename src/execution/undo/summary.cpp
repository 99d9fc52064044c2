#include "execution/undo/summary.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::undo {
namespace {

using enum ChangedPath::Kind;

/// What other programs run or obey without being asked to, at any depth. Each covers what lies below it.
constexpr std::string_view obeyed_paths[] = {
    // Git's hook managers
    "/.husky/", "/.githooks/", "/.pre-commit-config.yaml/", "/lefthook.yml/", "/.lefthook.yml/",
    "/lefthook.yaml/", "/.lefthook.yaml/", "/lefthook.toml/", "/.lefthook.toml/", "/lefthook.json/",
    "/.lefthook.json/", "/lefthook-local.yml/", "/.lefthook-local.yml/", "/.lefthook/", "/.lefthook-local/",
    // Mercurial and jj
    "/.hg/hgrc/", "/.hg/hgrc-not-shared/", "/.hg/sharedpath/", "/.jj/repo/config.toml/",
    "/.jj/workspace-config.toml/", "/.jj/repo/store/git/config/",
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
  for (std::string_view rest = closed; rest.size() > 1; rest.remove_prefix(rest.find('/', 1))) {
    const bool is_last = rest.find('/', 1) == rest.size() - 1;
    for (const std::string_view obeyed : obeyed_paths) {
      // This runs for each changed path, and the first letter rules out most.
      if (obeyed[1] != rest[1]) continue;
      if (rest.starts_with(obeyed) || (brings_contents && is_last && obeyed.starts_with(rest))) return true;
    }
  }
  return false;
}

/// The directory for whose sake `path` runs outside, or else the path itself.
std::string obeyed_directory_of(const std::string& path) {
  if (const std::size_t hooks = path.find("/hooks/"); controls_git(path) && hooks != std::string::npos)
    return path.substr(0, hooks + std::string_view("/hooks").size());
  for (const std::string_view obeyed : obeyed_paths) {
    if (const std::size_t at = path.find(obeyed); at != std::string::npos)
      return path.substr(0, at + obeyed.size() - 1);
  }
  return path;
}

}  // namespace

bool is_a_worktrees_copy(const std::string& path) {
  constexpr std::string_view worktrees = "/.claude/worktrees/";
  constexpr std::size_t max_compared_bytes = 1 << 20;
  const std::size_t start = path.find(worktrees);
  const std::size_t rest = start == std::string::npos ? start : path.find('/', start + worktrees.size());
  if (rest == std::string::npos || controls_git(path) || !base::is_regular_file(path)) return false;
  const Result<std::string> copy = base::read_file(path, max_compared_bytes);
  const Result<std::string> original =
      base::read_file(path.substr(0, start) + path.substr(rest), max_compared_bytes);
  return copy && original && *copy == *original;
}

bool is_in_git(std::string_view path) {
  return path.contains("/.git/");
}

bool changes_metadata(const journal::Change& change) {
  const journal::FileState& before = change.before;
  const journal::FileState& after = change.after;
  return before.mode != after.mode || before.user != after.user || before.group != after.group ||
         before.modified != after.modified ||
         (before.knows_attributes && after.knows_attributes && before.attributes != after.attributes);
}

bool is_empty(const Changes& changes) {
  return changes.created + changes.modified + changes.deleted + changes.moved + changes.in_git == 0;
}

std::string ChangeList::origin_of(const std::string& path) const {
  for (std::size_t end = path.rfind('/'); end != 0 && end != std::string::npos;
       end = path.rfind('/', end - 1)) {
    const auto above = holders_.find(path.substr(0, end));
    if (above != holders_.end() && !above->second.origin.empty())
      return above->second.origin + path.substr(end);
  }
  return path;
}

ChangeList::Holder& ChangeList::holder_at(const std::string& path, bool is_directory) {
  const auto [place, is_first] = holders_.try_emplace(path);
  if (is_first) place->second = {origin_of(path), is_directory};
  return place->second;
}

/// By what follows `path` in their paths.
ChangeList::Holders ChangeList::take_tree(const std::string& path, bool is_directory) {
  Holders tree{{"", holder_at(path, is_directory)}};
  tree[""].is_moved = true;
  holders_.erase(path);
  for (auto each = holders_.lower_bound(path + '/');
       each != holders_.end() && base::is_within(each->first, path); each = holders_.erase(each))
    tree.emplace(each->first.substr(path.size()), std::move(each->second));
  return tree;
}

void ChangeList::add(const journal::Change& change) {
  using Kind = journal::Change::Kind;
  if (change.kind == Kind::edit && (change.may_write || changes_metadata(change)))
    holder_at(change.path, change.before.is_directory()).is_edited = true;
  if (change.kind == Kind::name) {
    if (change.before.exists()) {
      if (std::string& origin = holder_at(change.path, false).origin; !origin.empty())
        deleted_.insert(std::move(origin));
      holders_.erase(change.path);
    }
    if (change.after.exists()) holders_[change.path] = {.is_directory = change.after.is_directory()};
  }
  if (!change.moves()) return;
  Holders there = take_tree(change.path, change.before.is_directory());
  Holders back = change.kind == Kind::exchange ? take_tree(change.other, true) : Holders{};
  for (auto& [rest, holder] : there) holders_[change.other + rest] = std::move(holder);
  for (auto& [rest, holder] : back) holders_[change.path + rest] = std::move(holder);
}

void ChangeList::add(ChangedPath next, bool is_directory) {
  if (next.change == deleted) {
    deleted_.insert(std::move(next.path));
  } else {
    std::string origin = next.change == modified ? next.path : std::move(next.from);
    holders_[std::move(next.path)] = {std::move(origin), is_directory, next.change == moved,
                                      next.change == modified};
  }
}

Changes ChangeList::summary(std::size_t max_paths) const {
  struct Listed {
    const std::string* path;
    ChangedPath::Kind kind;
    const Holder* holder;
    bool is_gits = is_in_git(*path);
  };
  std::vector<Listed> all;
  std::set<std::string> replaced;
  for (const auto& [path, holder] : holders_) {
    const std::string usual =
        holder.is_moved || (holder.origin.empty() && !deleted_.empty()) ? origin_of(path) : "";
    if (holder.origin.empty()) {
      all.push_back(
          {&path, deleted_.contains(usual) && replaced.insert(usual).second ? modified : created, &holder});
    } else if (holder.is_moved && holder.origin != usual) {
      all.push_back({&path, moved, &holder});
    } else if (holder.is_edited) {
      all.push_back({&path, modified, &holder});
    }
  }
  for (const std::string& path : deleted_) {
    if (!replaced.contains(path)) all.push_back({&path, deleted, nullptr});
  }
  std::ranges::sort(all, {},
                    [](const Listed& each) { return std::tie(each.is_gits, *each.path, each.kind); });

  Changes changes;
  for (const auto& [path, kind, holder, is_gits] : all) {
    ++(is_gits            ? changes.in_git
       : kind == created  ? changes.created
       : kind == modified ? changes.modified
       : kind == deleted  ? changes.deleted
                          : changes.moved);
    if (changes.paths.size() < max_paths) {
      changes.paths.push_back({*path, kind, kind == moved ? holder->origin : ""});
    } else {
      ++changes.paths_omitted;
    }
    if (kind != deleted && (kind == moved || !holder->is_directory) &&
        changes.runs_outside.size() < std::max(max_paths, max_listed_changes) &&
        runs_outside(*path, kind == moved))
      changes.runs_outside.push_back(*path);
  }
  return changes;
}

Changes net_effect(std::vector<journal::Change> changes, std::size_t max_paths) {
  std::ranges::sort(changes, {}, &journal::Change::began);
  ChangeList list;
  for (const journal::Change& change : changes) list.add(change);
  return list.summary(max_paths);
}

std::string describe_counts(const Changes& changes) {
  std::vector<std::string> parts;
  for (const auto& [count, kind] :
       {std::pair(changes.created, created), std::pair(changes.modified, modified),
        std::pair(changes.moved, moved), std::pair(changes.deleted, deleted)}) {
    if (count > 0) parts.push_back(base::concat(std::to_string(count), " ", to_string(kind)));
  }
  if (changes.in_git > 0) parts.push_back(std::to_string(changes.in_git) + " in .git");
  return parts.empty() ? "no changes" : base::join(parts, ", ");
}

std::string list_changes(const Changes& changes, std::string_view workspace) {
  constexpr std::size_t width = 10;
  const auto shown = [&](const std::string& path) { return base::inert(shown_path(path, workspace)); };
  std::string lines;
  std::uint64_t left = changes.created + changes.modified + changes.deleted + changes.moved;
  for (const auto& [path, change, from] : changes.paths) {
    if (is_in_git(path) || left == 0) continue;
    lines += base::concat("  ", to_string(change), std::string(width - to_string(change).size(), ' '),
                          from.empty() ? "" : shown(from) + " -> ", shown(path), "\n");
    --left;
  }
  if (left > 0) lines += base::concat("  and ", std::to_string(left), " more\n");
  if (changes.in_git > 0)
    lines += base::concat("  ", lines.empty() ? "" : "and ", std::to_string(changes.in_git),
                          " of git's own files\n");
  return lines;
}

std::string_view shown_path(std::string_view path, std::string_view workspace) {
  if (!base::is_within(path, workspace) || base::is_root(workspace)) return path;
  return path == workspace ? "." : path.substr(workspace.size() + 1);
}

std::string note_on_runs_outside(const Changes& changes, std::string_view workspace) {
  constexpr std::size_t max_named_in_directory = 3;
  const std::vector<std::string>& paths = changes.runs_outside;
  if (paths.empty()) return "";
  std::map<std::string, std::size_t> counts;
  for (const std::string& path : paths) ++counts[obeyed_directory_of(path)];
  std::vector<std::string> named;
  for (const std::string& path : paths) {
    const std::string directory = obeyed_directory_of(path);
    std::string name = counts[directory] <= max_named_in_directory
                           ? base::quote(shown_path(path, workspace))
                           : base::concat(std::to_string(counts[directory]), " files in ",
                                          base::quote(shown_path(directory, workspace)));
    base::add_once(named, std::move(name));
  }
  return base::concat("changed ", base::join(named, ", "),
                      paths.size() >= max_listed_changes ? " and perhaps more" : "",
                      ", which programs outside the sandbox will run or obey");
}

}  // namespace cordon::undo
