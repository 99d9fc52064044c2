#include "policy/hiding.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/caches.hpp"
#include "policy/named_paths.hpp"
#include "policy/path_limits.hpp"
#include "policy/private_home.hpp"
#include "policy/roots.hpp"
#include "policy/shared_resolver.hpp"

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

/// Whether an outer root would make the hidden `path` writable, now that it is not hidden as a whole.
bool is_opened_by_revealing(const std::string& path, const base::PathSet& revealed,
                            const std::vector<PathRule>& roots) {
  if (!revealed.covers(path) && !revealed.has_any_within(path)) return false;
  const PathRule* root = innermost(roots, path);
  return root != nullptr && root->path != path;
}

/// What tools need may hold a login, and a variable or a link may have moved one out of the home directory.
Result<> add_private_home(const Policy& policy, const std::vector<PathRule>& roots, const base::PathSet& open,
                          SharedResolver& listed, Hiding& hiding) {
  const PrivateHome& home = hiding.home.emplace(find_private_home(policy, roots, hiding.hidden, listed));
  for (const std::string& path : CORDON_TRY(expand_hidden(std::string(home_list), policy.guards.reveal))) {
    // Most are absent, in a part of the home directory that is not shown.
    if (home.rules.holds(path) && listed.is_absent(path) && !base::is_within_any(path, home.rules.shown))
      continue;
    const Result<base::ResolvedPath> login = listed.resolve(path);
    if (!login || login->kind == base::FileKind::other || base::is_within(home.rules.path, login->path) ||
        home.rules.has_copy_of(login->path))
      continue;
    const auto opens = [&](const std::string& other) {
      return base::is_within(login->path, other) &&
             !(base::is_within(login->path, home.rules.path) && base::is_within(home.rules.path, other));
    };
    if (opens(policy.workspace) || std::ranges::any_of(roots, opens, &PathRule::path) ||
        std::ranges::any_of(policy.guards.reveal, opens))
      continue;
    // A directory of logins that is not shown as a whole has only its exceptions, such as a public key.
    if (base::is_within(login->path, home.rules.path) && !base::is_within_any(login->path, home.rules.shown))
      continue;
    CORDON_TRY(hide_around(login->path, open, hiding.hidden));
  }
  for (const auto& [path, syntax] : home.settings) {
    // One that appears later may hold a secret too.
    if (base::contains(home.with_secrets, path) ||
        (!home.rules.has_copy_of(path) && base::is_within_any(path, home.rules.shown)))
      hiding.hidden.push_back(path);
  }
  return {};
}

/// Any workspace's layer may have copied a file before it was hidden.
void hide_cache_layers(const Policy& policy, const base::PathSet& writable, SharedResolver& listed,
                       Hiding& hiding) {
  const auto is_in_workspace = [&](const std::string& path) {
    return base::is_within(path, policy.workspace);
  };
  if (!hiding.home && std::ranges::all_of(hiding.hidden, is_in_workspace)) return;
  const std::string cache_home = policy.cache_home.empty() ? usual_cache_home() : policy.cache_home;
  if (cache_home.empty()) return;
  const Result<base::ResolvedPath> layers = listed.resolve(layers_in(cache_home));
  for (const std::string& old : old_layers(cache_home)) hiding.hidden.push_back(base::resolved_or_same(old));
  if (!layers || layers->kind != base::FileKind::directory) return;
  const auto is_mark = [](const std::string& name) { return name == layout_mark; };
  // Landlock, which makes no layer, could not hide it there and would refuse to start.
  if (writable.covers(layers->path) && std::ranges::all_of(base::list_directory(layers->path), is_mark))
    return;
  hiding.hidden.push_back(layers->path);
}

/// Whether hiding `path` would break the system's programs. A container's /etc/hosts may come from the home
/// directory.
bool is_needed_by_the_system(const std::string& path) {
  constexpr std::string_view places =
      "/bin /dev /gnu /lib /lib32 /lib64 /nix /proc /sbin /sys /usr/bin /usr/include /usr/lib /usr/lib32 "
      "/usr/lib64 /usr/libexec /usr/sbin /usr/local/bin /usr/local/lib /usr/share/ca-certificates "
      "/usr/share/locale /usr/share/terminfo /usr/share/zoneinfo /etc/alternatives /etc/group /etc/hostname "
      "/etc/hosts /etc/ld.so.cache /etc/localtime /etc/nsswitch.conf /etc/passwd /etc/pki /etc/resolv.conf "
      "/etc/ssl";
  return path == "/run" || path == "/var" ||
         std::ranges::any_of(base::split(places, ' '), [&](std::string_view place) {
           return base::is_within(path, place) || base::is_within(place, path);
         });
}

/// The other places that show a part of the home directory, but for those that commands are meant to see.
Paths aliases_of_home(const Policy& policy, const std::vector<PathRule>& roots, const MountTable& mounts,
                      PrivateHome& private_home) {
  const protocol::HomeRules& home = private_home.rules;
  base::PathSet visible(home.shown);
  visible.insert(policy.workspace);
  for (const PathRule& root : roots) {
    if (root.rule != rules::temp && !base::is_within(home.path, root.path)) visible.insert(root.path);
  }
  Paths aliases = mounts.aliases_within(home.path);
  std::erase_if(aliases, [&](const std::string& alias) {
    const Paths same = mounts.aliases_of(alias);
    if (visible.covers(alias) ||
        std::ranges::any_of(same, [&](const auto& each) { return visible.covers(each); }))
      return true;
    if (!is_needed_by_the_system(alias)) return false;
    // What is only mounted in the home directory, such as a chroot's /usr, is the system's.
    const auto is_of_home = [&](const std::string& each) {
      return home.holds(each) && mounts.holder_of(each) == mounts.holder_of(home.path);
    };
    if (std::ranges::any_of(same, is_of_home) && !base::is_within_any(alias, policy.guards.reveal))
      private_home.exposed.push_back(alias);
    return true;
  });
  base::append(aliases, mounts.aliases_of(home.path));
  return base::outermost(std::move(aliases));
}

/// Hides the same files wherever else they are mounted.
Result<> hide_aliases(const Policy& policy, const std::vector<PathRule>& roots, const MountTable& mounts,
                      const base::PathSet& open, Hiding& hiding) {
  const base::PathSet revealed(policy.guards.reveal);
  Paths originals = hiding.hidden;
  Paths aliases;
  if (hiding.home) {
    for (const std::string& alias : aliases_of_home(policy, roots, mounts, *hiding.home)) {
      if (base::is_root(alias) || revealed.covers(alias)) continue;
      base::PathSet needed = open;
      for (const std::string& path : needed_in(alias, *hiding.home)) needed.insert(path);
      CORDON_TRY(hide_around(alias, needed, hiding.hidden));
    }
    if (policy.require_full && !hiding.home->exposed.empty())
      return fail(codes::enforcement_partial,
                  "the hide guard would be only best-effort: " + describe_exposed(*hiding.home));
    for (std::string& login : CORDON_TRY(expand_hidden(std::string(home_list), policy.guards.reveal))) {
      if (hiding.home->rules.holds(login) && !open.contains(login) && !revealed.covers(login))
        originals.push_back(std::move(login));
    }
  }
  for (const std::string& path : originals) base::append(aliases, mounts.aliases_within(path));
  for (const std::string& alias : aliases) {
    if (!base::is_root(alias) && !revealed.covers(alias)) CORDON_TRY(hide_around(alias, open, hiding.hidden));
  }
  return {};
}

}  // namespace

Result<Hiding> derive_hidden(Policy& policy, const std::vector<PathRule>& roots,
                             const std::vector<PatternMatch>& matches, const MountTable& mounts) {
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
    if (entry == home_list) continue;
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
  if (base::contains(policy.guards.hide, home_list))
    CORDON_TRY(add_private_home(policy, roots, open, listed, hiding));
  CORDON_TRY(check_count(hiding.hidden.size(), max_hidden, "hidden entries"));
  hide_cache_layers(policy, writable, listed, hiding);
  // It may hold an earlier version of any of those, or of a file that a pattern once matched.
  if (const std::string& store = policy.history.directory;
      !store.empty() && (policy.undo || base::exists(store)))
    hiding.hidden.push_back(CORDON_TRY(base::resolve_path(store)).path);
  if (mounts.has_overlaps()) CORDON_TRY(hide_aliases(policy, roots, mounts, open, hiding));
  hiding.hidden = base::outermost(std::move(hiding.hidden));
  hiding.read_only = base::outermost(std::move(hiding.read_only));
  return hiding;
}

}  // namespace cordon::policy
