#include "policy/hiding.hpp"

#include <algorithm>
#include <map>

#include "base/conventions.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "policy/named_paths.hpp"
#include "policy/path_limits.hpp"
#include "policy/roots.hpp"

namespace cordon::policy {
namespace {

using base::concat;
using base::quote;
using Paths = std::vector<std::string>;

/// Hides `path` but for `open`, by hiding the siblings on the way down to each exception.
Result<> hide_around(const std::string& path, const base::PathSet& open, Paths& hidden) {
  if (!open.has_any_within(path)) {
    hidden.push_back(path);
  } else if (!open.contains(path)) {
    const Paths names = base::list_directory(path);
    if (hidden.size() + names.size() > max_hidden) {
      return fail(codes::usage,
                  concat("hiding ", quote(path), " around what the command needs there is past the limit of ",
                         std::to_string(max_hidden), " hidden entries; hide less of it"));
    }
    const std::size_t before = hidden.size();
    for (const std::string& name : names) {
      const std::string child = base::child_of(path, name);
      if (base::kind_of(child) != base::FileKind::link) CORDON_TRY(hide_around(child, open, hidden));
    }
    // What appears later is hidden only in a directory that leads to a hidden path, even an absent one.
    if (hidden.size() == before) hidden.push_back(base::child_of(path, ".cordon-later-entries"));
  }
  return {};
}

/// Resolves each directory once. The paths of `@credentials` share most of theirs, and most are absent.
class SharedResolver {
 public:
  Result<base::ResolvedPath> resolve(const std::string& path) {
    // On macOS and Windows a name can have another spelling, which only `resolve_path` finds.
    if (base::conventions.folds_names || !path.starts_with('/') || !base::is_tidy(path) ||
        base::is_root(path))
      return base::resolve_path(path);
    if (const auto known = known_.find(path); known != known_.end()) return known->second;
    const base::ResolvedPath parent = CORDON_TRY(resolve(base::parent_of(path)));
    base::ResolvedPath found = parent;
    found.path = base::child_of(parent.path, base::name_of(path));
    found.kind = base::FileKind::absent;
    if (parent.kind == base::FileKind::directory) found.kind = base::kind_of(found.path);
    if (found.kind == base::FileKind::link) found = CORDON_TRY(base::resolve_path(path));
    return known_[path] = std::move(found);
  }

 private:
  std::map<std::string, base::ResolvedPath> known_;
};

/// Whether an outer root would make the hidden `path` writable, now that it is not hidden as a whole.
bool is_opened_by_revealing(const std::string& path, const base::PathSet& revealed,
                            const std::vector<PathRule>& roots) {
  if (!revealed.covers(path) && !revealed.has_any_within(path)) return false;
  const PathRule* root = innermost(roots, path);
  return root != nullptr && root->path != path;
}

}  // namespace

Result<Hiding> derive_hidden(Policy& policy, const std::vector<PathRule>& roots,
                             const std::vector<PatternMatch>& matches) {
  const base::PathSet granted(policy.write);
  const base::PathSet revealed(policy.guards.reveal);
  const base::PathSet writable(paths_of(roots));
  base::PathSet open = revealed;
  for (const PathRule& root : roots) open.insert(root.path);
  open.insert(policy.workspace);
  Hiding hiding;
  Paths entries;
  SharedResolver listed;
  for (const std::string& entry : policy.guards.hide) {
    entries.push_back(entry);
    for (const std::string& path : CORDON_TRY(expand_hidden(entry, policy.guards.reveal))) {
      const base::ResolvedPath found =
          CORDON_TRY(entry == path ? base::resolve_path(path) : listed.resolve(path));
      const std::string& resolved = found.path;
      const bool is_needed =
          ((writable.contains(resolved) || resolved == policy.workspace) && !granted.contains(resolved)) ||
          base::is_root(resolved) || resolved == "/dev" || resolved == "/proc";
      if (is_needed && entry == path &&
          std::ranges::binary_search(matches, resolved, {}, &PatternMatch::path)) {
        entries.pop_back();
        continue;
      }
      // Once such a link is moved, the next call would hide something else.
      for (const std::string& link : found.links) {
        if (!granted.contains(resolved) && innermost(roots, link) != nullptr)
          hiding.read_only.push_back(link);
      }
      if (is_opened_by_revealing(resolved, revealed, roots))
        CORDON_TRY(hide_around(resolved, writable, hiding.read_only));
      if (revealed.covers(resolved)) continue;
      if (is_needed)
        return fail(codes::usage,
                    concat(quote(resolved), " cannot be hidden: the command needs it",
                           entry == path ? "" : "; @credentials includes it, as a place for logins"));
      CORDON_TRY(hide_around(resolved, open, hiding.hidden));
    }
  }
  policy.guards.hide = std::move(entries);
  CORDON_TRY(check_count(hiding.hidden.size(), max_hidden, "hidden entries"));
  // It may hold an earlier version of any of those, or of a file that a pattern once matched.
  if (const std::string& store = policy.history.directory;
      !store.empty() && (policy.undo || base::kind_of(store) != base::FileKind::absent))
    hiding.hidden.push_back(CORDON_TRY(base::resolve_path(store)).path);
  hiding.hidden = base::outermost(std::move(hiding.hidden));
  hiding.read_only = base::outermost(std::move(hiding.read_only));
  return hiding;
}

}  // namespace cordon::policy
