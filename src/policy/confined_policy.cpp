#include "cordon/confined_policy.hpp"

#include <set>

#include "base/conventions.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "launcher/protocol/path_rules.hpp"
#include "policy/caseless.hpp"
#include "policy/credential_stores.hpp"
#include "policy/credentials.hpp"
#include "policy/hiding.hpp"
#include "policy/host_lists.hpp"
#include "policy/mount_table.hpp"
#include "policy/named_paths.hpp"
#include "policy/path_limits.hpp"
#include "policy/patterns.hpp"
#include "policy/private_home.hpp"
#include "policy/roots.hpp"
#include "policy/this_machine.hpp"

namespace cordon {
namespace {

using base::concat;
using base::quote;
using policy::check_count;
using policy::innermost;
using Paths = std::vector<std::string>;
using Rules = std::vector<PathRule>;

Result<> check_counts(const Policy& policy) {
  const Guards& guards = policy.guards;
  const std::size_t grants =
      policy.write.size() + policy.standing_write.size() + guards.reveal.size() + guards.allow_sockets.size();
  CORDON_TRY(check_count(grants, policy::max_grants, "grants"));
  CORDON_TRY(check_count(guards.protect.size(), policy::max_protected, "protected paths"));
  return check_count(guards.hide.size(), policy::max_hidden, "hidden entries");
}

void add(Rules& list, const std::string& path, std::string_view rule) {
  const PathRule entry{path, std::string(rule)};
  if (!base::contains(list, entry)) list.push_back(entry);
}

Result<base::ResolvedPath> resolve_grant(const std::string& path, const Policy& policy) {
  base::ResolvedPath resolved = CORDON_TRY(base::resolve_path(path));
  if (resolved.links.empty() || !base::contains(policy.approved, path)) return resolved;
  return fail(codes::grant_redirected,
              concat("the approved ", quote(path), " now leads to ", quote(resolved.path)));
}

Result<> resolve_all(Paths& paths, const Policy& policy) {
  for (std::string& path : paths) path = CORDON_TRY(resolve_grant(path, policy)).path;
  return {};
}

std::string describe_trusted(const Policy& policy, const std::string& path) {
  for (const Credential& credential : policy.guards.credential_definitions) {
    if (!credential.command.empty() && credential.command[0] == path)
      return concat("the program ", quote(path), " of the credential ", quote(credential.name));
  }
  return "cordon's own " + quote(path);
}

Result<> add_trusted(const Policy& policy, const Rules& roots, const policy::MountTable& mounts,
                     Rules& read_only) {
  for (const std::string& path : policy.trusted) {
    const base::ResolvedPath resolved = CORDON_TRY(base::resolve_path(path));
    if (const std::string* link = policy::replaceable_link(resolved, roots)) {
      return fail(
          codes::sandbox_unavailable,
          concat(describe_trusted(policy, path), " is reached through the link ", quote(*link),
                 ", which the command could replace; name the real path, or narrow what is writable"));
    }
    Paths places = mounts.aliases_of(resolved.path);
    places.push_back(resolved.path);
    for (const std::string& place : places) {
      for (const PathRule& root : roots) {
        if (!base::is_within(root.path, place)) continue;
        return fail(codes::usage,
                    concat(quote(root.path), " cannot be made writable: it is part of cordon's own ",
                           quote(resolved.path)));
      }
      if (innermost(roots, place) != nullptr) add(read_only, place, rules::trust);
    }
  }
  for (const std::string& path : policy.programs) {
    if (innermost(roots, path) != nullptr) add(read_only, path, rules::trust);
  }
  return {};
}

/// The path, and every link on the way that a command could point elsewhere.
Paths with_links(const base::ResolvedPath& resolved, const Rules& roots) {
  Paths paths{resolved.path};
  for (const std::string& link : resolved.links) {
    if (innermost(roots, link) != nullptr) paths.push_back(link);
  }
  return paths;
}

/// Leaves in `policy.guards.protect` the asked-for paths, resolved, and likewise in `optional_protect`.
Result<> add_protected(Policy& policy, const policy::Roots& roots, Rules& read_only) {
  Paths asked;
  std::set<std::string> needed;
  const std::set<std::string> optional(policy.guards.optional_protect.begin(),
                                       policy.guards.optional_protect.end());
  for (const std::string& path : policy.guards.protect) {
    const bool is_relative = !path.empty() && !base::is_absolute(path);
    const Paths names = with_links(
        CORDON_TRY(base::resolve_path(is_relative ? base::child_of(policy.workspace, path) : path)),
        roots.writable);
    base::append(asked, names);
    if (!optional.contains(path)) needed.insert(names.begin(), names.end());
  }
  policy.guards.optional_protect = asked;
  std::erase_if(policy.guards.optional_protect,
                [&](const std::string& path) { return needed.contains(path); });
  std::set<std::string> all(asked.begin(), asked.end());
  for (const auto& [path, role] : roots.git.control_paths) all.insert(path);
  const base::PathSet granted(policy.write);
  for (const std::string& path : all) {
    if (granted.contains(path)) continue;
    if (granted.has_any_within(path)) {
      const std::string& grant = *std::ranges::find_if(
          policy.write, [&](const std::string& each) { return base::is_within(each, path); });
      return fail(codes::usage, concat(quote(grant), " lies in the protected ", quote(path),
                                       ", which can be granted only as a whole"));
    }
    read_only.push_back({path, std::string(rules::protect)});
  }
  policy.guards.protect = std::move(asked);
  return {};
}

/// Also outside the roots, since Landlock opens a root wherever it is mounted.
void protect_aliases(const Rules& roots, const policy::MountTable& mounts, Rules& read_only) {
  const base::PathSet writable(policy::paths_of(roots));
  base::PathSet known(policy::paths_of(read_only));
  for (const auto& [path, rule] : Rules(read_only)) {
    for (std::string& alias : mounts.aliases_within(path)) {
      if (!writable.has_any_within(alias) && known.insert(alias))
        read_only.push_back({std::move(alias), std::string(rules::protect)});
    }
  }
}

Result<Paths> find_caseless_guards(const ConfinedPolicy& confined, const policy::MountTable& mounts) {
  Paths guarded = policy::paths_of(confined.read_only_paths());
  base::append(guarded, confined.hidden_paths());
  if (const policy::PrivateHome* home = confined.private_home()) guarded.push_back(home->rules.path);
  Paths caseless = policy::find_caseless(guarded, confined.policy().workspace, mounts);
  for (const auto& [path, rule] : confined.read_only_paths()) {
    if (rule != rules::trust || !base::is_within_any(path, caseless) ||
        base::contains(confined.policy().programs, path))
      continue;
    return fail(
        codes::sandbox_unavailable,
        concat("cordon's own ", quote(path),
               " lies in a writable root that ignores case, where another spelling would reach it; move it "
               "(CORDON_STATE_DIR, XDG_CONFIG_HOME), or narrow what is writable"));
  }
  return caseless;
}

/// Each call resolves them anew, so one call must not be able to choose what the next may read.
Result<> resolve_revealed(Policy& policy, const Rules& roots) {
  for (std::string& path : policy.guards.reveal) {
    if (path.starts_with('@')) {
      CORDON_TRY(policy::check_login(path));
      continue;
    }
    const base::ResolvedPath resolved = CORDON_TRY(resolve_grant(path, policy));
    for (const std::string& link : resolved.links) {
      if (innermost(roots, link) == nullptr && !base::is_within(link, policy.workspace)) continue;
      return fail(codes::usage, concat("the readable path ", quote(path), " goes through the link ",
                                       quote(link), ", which commands can change; name the real path"));
    }
    path = resolved.path;
  }
  return {};
}

/// Hides the files that its credentials come from, and shows the certificates that go with them.
Result<std::vector<Credential>> hide_credentials(Guards& guards) {
  if (guards.credentials.empty()) return {};
  std::vector<Credential> credentials = CORDON_TRY(policy::named_credentials(guards));
  const auto add_once = [](Paths& list, const std::string& path) {
    if (!path.empty() && !base::contains(list, path)) list.push_back(path);
  };
  for (const Credential& credential : credentials) {
    for (const std::string& file : policy::files_of(credential)) add_once(guards.hide, file);
  }
  if (!guards.hide.empty()) add_once(guards.reveal, policy::authorities_directory());
  return credentials;
}

/// Both lists hide all of ~/.ssh, but ssh finds its hosts there, and which of the agent's keys to use.
void reveal_for_ssh(Guards& guards, const Rules& roots) {
  if (!policy::uses_git_credential(guards) || (!base::contains(guards.hide, policy::credentials_list) &&
                                               !base::contains(guards.hide, policy::home_list)))
    return;
  const auto is_exposed = [&](const std::string& path) {
    const Result<base::ResolvedPath> resolved = base::resolve_path(path);
    return !resolved || policy::replaceable_link(*resolved, roots) != nullptr ||
           std::ranges::any_of(
               roots, [&](const PathRule& root) { return base::is_within(resolved->path, root.path); });
  };
  for (const std::string& file : policy::public_ssh_files(is_exposed)) {
    const Result<base::ResolvedPath> resolved = base::resolve_path(file);
    if (!resolved || policy::replaceable_link(*resolved, roots) != nullptr ||
        base::is_within_any(file, guards.hide))
      continue;
    guards.reveal.push_back(resolved->path);
    base::append(guards.reveal, resolved->links);
  }
}

Result<> check_is_hidden(const Credential& credential, const ConfinedPolicy& confined) {
  for (const std::string& file : policy::files_of(credential)) {
    const base::ResolvedPath resolved = CORDON_TRY(base::resolve_path(file));
    if (resolved.kind == base::FileKind::absent || !confined.may_read(resolved.path).allowed) continue;
    return fail(codes::usage, concat(quote(file), " holds the credential ", quote(credential.name),
                                     ", so it cannot be made readable while that is in use"));
  }
  return {};
}

/// A file that went unread for want of a descriptor may be one that names something to guard.
template <class Derive>
std::invoke_result_t<Derive> with_every_file_read(const Derive& derive) {
  base::read_shortage = 0;
  auto derived = derive();
  if (base::read_shortage == 0) return derived;
  return fail(codes::io_error, "cannot find what to guard: " + base::describe_errno(base::read_shortage));
}

Result<> resolve_sockets(Policy& policy, const Rules& roots) {
  for (std::string& socket : policy.guards.allow_sockets) {
    if (socket.starts_with('@')) continue;
    const base::ResolvedPath resolved = CORDON_TRY(resolve_grant(socket, policy));
    if (const std::string* link = policy::replaceable_link(resolved, roots)) {
      return fail(codes::usage, concat("the allowed socket ", quote(socket), " goes through the link ",
                                       quote(*link), ", which commands can change; name the real path"));
    }
    socket = resolved.path;
  }
  return {};
}

protocol::PathRules rules_of(const ConfinedPolicy& confined) {
  protocol::PathRules all(confined.caseless_directories());
  for (const Rules* list : {&confined.writable_roots(), &confined.read_only_paths()}) {
    for (const auto& [path, rule] : *list) all.add(path, rule);
  }
  for (const std::string& path : confined.hidden_paths()) all.add(path, rules::hide);
  if (const policy::PrivateHome* home = confined.private_home()) all.make_private(home->rules);
  return all;
}

PathVerdict owned(const protocol::PathRules::Verdict& verdict) {
  return {verdict.allowed, {std::string(verdict.path), std::string(verdict.rule)}};
}

}  // namespace

Result<std::string> resolve_workspace(const std::string& path) {
  if (path.empty()) return fail(codes::usage, "the workspace path is empty");
  base::ResolvedPath resolved = CORDON_TRY(base::resolve_path(path));
  // Asking for the path as given keeps `absent/..` from passing as its tidied form.
  if (resolved.kind == base::FileKind::directory && base::is_directory(path + "/.")) {
    return std::move(resolved.path);
  }
  const bool is_file = resolved.kind == base::FileKind::regular || resolved.kind == base::FileKind::other;
  return fail(codes::usage, concat("the workspace ", quote(path),
                                   is_file ? " is not a directory" : " does not exist or cannot be entered"));
}

Result<ConfinedPolicy> ConfinedPolicy::from(Policy policy) {
  if (policy.mode == Mode::danger_full_access) {
    return fail(codes::usage, "danger-full-access is not a confined mode: such a command is run as it is");
  }
  CORDON_TRY(policy::check_is_for_this_machine(policy));
  CORDON_TRY(check_counts(policy));
  policy.workspace = CORDON_TRY(resolve_workspace(policy.workspace));
  if (!base::conventions.shares_temp) policy.temp = TempArea::private_directory;
  if (!policy.temp_directory.empty()) {
    policy.temp_directory = CORDON_TRY(base::resolve_path(policy.temp_directory)).path;
  }
  CORDON_TRY(resolve_all(policy.write, policy));
  policy.guards.allow_hosts = CORDON_TRY(policy::expand_host_patterns(policy.guards.allow_hosts));

  ConfinedPolicy confined;
  policy::settle_private_home(policy);
  const std::vector<Credential> credentials = CORDON_TRY(hide_credentials(policy.guards));
  const bool hides = !policy.guards.hide.empty();
  confined.hide_matches_ = CORDON_TRY(policy::replace_patterns(policy.guards.hide, policy.workspace));
  confined.protect_matches_ = CORDON_TRY(policy::replace_patterns(policy.guards.protect, policy.workspace));

  policy::Roots roots = CORDON_TRY(with_every_file_read([&] { return policy::derive_roots(policy); }));
  CORDON_TRY(resolve_sockets(policy, roots.writable));
  CORDON_TRY(resolve_revealed(policy, roots.writable));
  reveal_for_ssh(policy.guards, roots.writable);
  const policy::MountTable mounts = CORDON_TRY(
      with_every_file_read([]() -> Result<policy::MountTable> { return policy::MountTable::read(); }));
  CORDON_TRY(add_trusted(policy, roots.writable, mounts, confined.read_only_));
  CORDON_TRY(add_protected(policy, roots, confined.read_only_));
  if (hides) {
    policy::Hiding hiding = CORDON_TRY(with_every_file_read(
        [&] { return policy::derive_hidden(policy, roots.writable, confined.hide_matches_, mounts); }));
    confined.hidden_ = std::move(hiding.hidden);
    if (hiding.home)
      confined.private_home_ = std::make_shared<const policy::PrivateHome>(*std::move(hiding.home));
    for (std::string& path : hiding.read_only)
      confined.read_only_.push_back({std::move(path), std::string(rules::protect)});
  }
  if (mounts.has_overlaps()) protect_aliases(roots.writable, mounts, confined.read_only_);
  confined.git_layout_ = std::make_shared<const policy::git::Layout>(std::move(roots.git));
  confined.writable_ = std::move(roots.writable);
  confined.cache_directory_ = std::move(roots.cache_directory);
  confined.policy_ = std::move(policy);
  confined.caseless_ = CORDON_TRY(find_caseless_guards(confined, mounts));
  confined.rules_ = std::make_shared<const protocol::PathRules>(rules_of(confined));
  for (const Credential& credential : credentials) CORDON_TRY(check_is_hidden(credential, confined));
  return confined;
}

PathVerdict ConfinedPolicy::may_write(std::string_view path) const {
  return owned(rules_->may_write(path));
}

PathVerdict ConfinedPolicy::may_read(std::string_view path) const {
  return owned(rules_->may_read(path));
}

}  // namespace cordon
