#include "policy/roots.hpp"

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/caches.hpp"
#include "policy/named_paths.hpp"
#include "policy/private_home.hpp"

namespace cordon::policy {
namespace {

using base::concat;
using base::quote;
using Rules = std::vector<PathRule>;

void add(Rules& list, std::string path, std::string_view rule) {
  list.push_back({std::move(path), std::string(rule)});
}

void add_if_directory(Rules& roots, const std::string& path, std::string_view rule) {
  const Result<base::ResolvedPath> resolved = base::resolve_path(path);
  if (resolved && resolved->kind == base::FileKind::directory) add(roots, resolved->path, rule);
}

void add_host_temp(Rules& roots) {
  for (const std::string& directory : base::host_temp_directories())
    add_if_directory(roots, directory, rules::temp);
  const std::optional<std::string> named = base::variable("TMPDIR");
  if (!named || !named->starts_with('/')) return;
  const Result<base::ResolvedPath> resolved = base::resolve_path(*named);
  if (!resolved || resolved->kind != base::FileKind::directory ||
      replaceable_link(*resolved, roots) != nullptr)
    return;
  // A stray TMPDIR must not quietly open the whole home directory.
  const Result<base::ResolvedPath> home = base::resolve_path(base::home_directory().value_or("/"));
  if (home && !base::is_within(home->path, resolved->path)) add(roots, resolved->path, rules::temp);
}

Result<> add_standing_grants(const Policy& policy, Rules& roots) {
  std::vector<base::ResolvedPath> grants;
  for (const std::string& path : policy.standing_write) {
    grants.push_back(CORDON_TRY(base::resolve_path(path)));
    add(roots, grants.back().path, rules::grant);
  }
  for (const base::ResolvedPath& grant : grants) {
    if (const std::string* link = replaceable_link(grant, roots)) {
      return fail(codes::usage,
                  concat("the configured grant of ", quote(grant.path), " goes through the link ",
                         quote(*link), ", which commands can change; configure the real path"));
    }
  }
  return {};
}

Result<> add_devices(const std::string& entry, Rules& roots) {
  for (const std::string& path : CORDON_TRY(expand_devices(entry))) {
    const base::ResolvedPath device = CORDON_TRY(base::resolve_path(path));
    if (device.kind == base::FileKind::absent || !base::is_within(device.path, "/dev") ||
        device.path == "/dev") {
      return fail(codes::usage, concat(quote(path), " is not a device under /dev"));
    }
    if (device.kind == base::FileKind::other) add(roots, device.path, rules::device);
    for (const std::string& name : base::list_directory(device.path)) {
      std::string node = base::child_of(device.path, name);
      if (base::kind_of(node) == base::FileKind::other) add(roots, std::move(node), rules::device);
    }
  }
  return {};
}

/// Caches are a convenience, so any doubt just leaves them out.
std::string find_cache(const Policy& policy, const Rules& roots) {
  if (policy.cache_home.empty()) return "";
  const Result<base::ResolvedPath> home = base::resolve_path(policy.cache_home);
  if (!home || replaceable_link(*home, roots) != nullptr) return "";
  // There the tools' own caches beside it are writable already, and cordon creates nothing in the user's
  // tree.
  if (base::is_within(home->path, policy.workspace)) return "";
  return prepare_cache(home->path, policy.workspace);
}

Result<git::Opening> open_repository(const Policy& policy, Rules& roots) {
  git::Opening opening = git::find_opening(policy.workspace, paths_of(roots));
  if (opening.reason == git::Opening::Reason::tracked_subdirectory &&
      CORDON_TRY(hides(policy, opening.directory)))
    opening.reason = git::Opening::Reason::hidden;
  if (opening.is_open()) add(roots, opening.directory, rules::git);
  return opening;
}

Result<git::Layout> find_git_guards(const Policy& policy, const Rules& roots) {
  std::vector<std::string> starts{policy.workspace};
  std::vector<std::string> lifting = policy.write;
  for (const auto& [path, rule] : roots) {
    if (rule != rules::grant) continue;
    starts.push_back(path);
    // Outside the workspace, a standing grant of a control path can mean nothing else.
    if (!base::is_within(path, policy.workspace)) lifting.push_back(path);
  }
  git::Layout layout = CORDON_TRY(git::find_layout(policy.workspace, starts, paths_of(roots)));
  for (const std::string& path : lifting) layout.lifted.insert(layout.control_paths.extract(path));
  return layout;
}

/// Only a grant of this call lifts the guard, and never a standing one, which the file itself could hold.
void guard_project_files(const Policy& policy, const Rules& roots, git::Layout& layout) {
  for (const std::string& path : policy.project_files) {
    if (innermost(roots, path) == nullptr) continue;
    (base::contains(policy.write, path) ? layout.lifted : layout.control_paths)
        .emplace(path, git::Role::project_file);
  }
}

/// Opening a repository must not open the worktrees in it.
void guard_neighbours(const git::Opening& opening, const Rules& roots, git::Layout& layout) {
  for (const std::string& tree : opening.is_open() ? opening.neighbours : std::vector<std::string>()) {
    const bool is_granted = std::ranges::any_of(roots, [&](const PathRule& root) {
      return root.rule == rules::grant && base::is_within(tree, root.path);
    });
    if (!is_granted) layout.control_paths.emplace(tree, git::Role::other_work_tree);
  }
}

}  // namespace

Result<bool> hides(const Policy& policy, const std::string& directory) {
  for (const std::string& entry : policy.guards.hide) {
    if (entry == home_list) continue;
    for (const std::string& path : CORDON_TRY(expand_hidden(entry, policy.guards.reveal))) {
      if (base::is_within(directory, CORDON_TRY(base::resolve_path(path)).path)) return true;
    }
  }
  return false;
}

const PathRule* innermost(const Rules& candidates, std::string_view path) {
  const PathRule* best = nullptr;
  for (const PathRule& candidate : candidates) {
    if (!base::is_within(path, candidate.path)) continue;
    if (best == nullptr || candidate.path.size() > best->path.size()) best = &candidate;
  }
  return best;
}

const std::string* replaceable_link(const base::ResolvedPath& resolved, const Rules& roots) {
  for (const std::string& link : resolved.links) {
    if (innermost(roots, link) != nullptr) return &link;
  }
  return nullptr;
}

std::vector<std::string> paths_of(const Rules& list) {
  std::vector<std::string> paths;
  paths.reserve(list.size());
  for (const PathRule& entry : list) paths.push_back(entry.path);
  return paths;
}

Result<Roots> derive_roots(const Policy& policy) {
  Roots derived;
  Rules& roots = derived.writable;
  const bool may_write = policy.mode == Mode::workspace_write;
  if (may_write) {
    add(roots, policy.workspace, rules::workspace);
    add_if_directory(roots, "/dev/shm", rules::shared_memory);
    if (policy.temp == TempArea::shared) {
      add_host_temp(roots);
    } else if (!policy.temp_directory.empty()) {
      add(roots, policy.temp_directory, rules::temp);
    }
    CORDON_TRY(add_standing_grants(policy, roots));
  }
  for (const std::string& path : policy.write) add(roots, path, rules::grant);

  git::Opening opening;
  if (may_write) {
    opening = CORDON_TRY(open_repository(policy, roots));
    derived.cache_directory = find_cache(policy, roots);
    if (!derived.cache_directory.empty()) add(roots, derived.cache_directory, rules::cache);
  }
  if (policy.guards.protect_git != Demand::off && !roots.empty())
    derived.git = CORDON_TRY(find_git_guards(policy, roots));
  guard_project_files(policy, roots, derived.git);
  guard_neighbours(opening, roots, derived.git);
  derived.git.opening = std::move(opening);
  for (const std::string& entry : policy.devices) CORDON_TRY(add_devices(entry, roots));
  return derived;
}

}  // namespace cordon::policy
