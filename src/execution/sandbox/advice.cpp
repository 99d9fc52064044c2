#include "execution/sandbox/advice.hpp"

#include <cctype>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "execution/sandbox/dead_ends.hpp"
#include "execution/sandbox/git/review.hpp"
#include "policy/host_lists.hpp"
#include "policy/private_home.hpp"
#include "policy/quantities.hpp"

namespace cordon::sandbox {
namespace {

using base::concat;
using protocol::Refusal;
using Names = std::vector<std::string>;

constexpr std::string_view how_to_allow_a_host = "--allow-host HOST[:PORT] (`hosts` in a tool call)";

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.contains(part); });
}

/// A guess, which errs towards yes: the price is only a grant of the directory above.
bool is_named_at_random(std::string_view name) {
  const std::string lower = base::ascii_lower(name);
  if (lower != "tmp" && lower != "temp" && (lower.contains("tmp") || policy::mentions(lower, "temp")))
    return true;
  int digits = 0;
  int changes = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const unsigned char letter = name[at];
    const unsigned char before = at == 0 ? '-' : name[at - 1];
    if (std::isgraph(letter) == 0) return false;
    if (std::isdigit(letter) != 0) ++digits;
    if (std::isalnum(before) != 0 && std::isupper(letter) != 0) ++changes;
    if (std::isdigit(before) != 0 && std::isalpha(letter) != 0) ++changes;
  }
  // What mkdtemp adds can be any six letters.
  const std::size_t last = name.find_last_of("._-");
  const std::string_view suffix = last == std::string_view::npos || last == 0 ? "" : name.substr(last + 1);
  const bool has_mixed_suffix = suffix.size() >= 6 && (digits > 0 || base::ascii_lower(suffix) != suffix);
  return digits >= 3 || changes >= 2 || has_mixed_suffix;
}

/// A push writes objects, then references and logs, and stops at the first that is refused.
std::string repository_around(const std::string& path) {
  for (std::string above = base::parent_of(path); !base::is_root(above); above = base::parent_of(above)) {
    const auto has = [&](const char* name) { return base::exists(base::child_of(above, name)); };
    if (has("HEAD") && has("objects") && has("refs")) return above;
  }
  return "";
}

/// The watch's remedy lets one call pass. These let the work pass that the call was a part of.
Names grants_for_work(const Refusal& refusal, const std::vector<policy::ToolCache>& caches) {
  for (const policy::ToolCache& cache : caches) {
    if (base::is_within_any(refusal.path, cache.grants)) return cache.grants;
  }
  if (refusal.program == "git-receive-pack") {
    if (std::string repository = repository_around(refusal.path); !repository.empty()) return {repository};
  }
  if (refusal.remedy != refusal.path) return {refusal.remedy};
  // A granted directory is made in advance: a lock would seem taken, and cp would copy one level deeper.
  const bool needs_parent = refusal.operation == "mkdir"
                                ? refusal.program == "cp" || !is_named_to_last(refusal.path)
                                : is_a_lock(refusal.path);
  return {needs_parent ? base::parent_of(refusal.path) : refusal.path};
}

/// A grant of the directory above does not lift a guard on a name in it.
Names grants_for_hidden(const Refusal& refusal, const ConfinedPolicy& confined) {
  const std::string parent = base::parent_of(refusal.path);
  // From inside, the watch cannot see that a hidden file does not exist yet.
  const bool is_new = !base::exists(refusal.path);
  if (refusal.remedy == refusal.path && !is_new) return {refusal.path};
  if (!confined.may_read(parent).allowed) return {parent};
  // An absent grant is made as a directory.
  if (is_new) return refusal.operation == "mkdir" ? Names{refusal.path} : Names{};
  return confined.may_write(parent).allowed ? Names{refusal.path} : Names{parent, refusal.path};
}

/// gpg wants its directory in order to start an agent or to lock a keyring, and ssh just to have one. Neither
/// is worth the keys in there.
bool is_after_directory_of_keys(const Refusal& refusal) {
  const std::string_view name = base::name_of(refusal.path);
  return name.starts_with(".#lk0x") ||
         (refusal.operation == "mkdir" && (name == ".gnupg" || name == ".ssh") && base::exists(refusal.path));
}

/// What a person should know before they take the advice.
void explain_grants(const std::vector<Refusal>& refusals, SandboxFacts& facts) {
  const auto warn = [&](std::string_view what, const std::string& path, std::string_view opened) {
    if (!opened.empty())
      facts.notes.push_back(concat("before you allow ", what, base::quote(path), ": ", opened));
  };
  for (const std::string& path : facts.suggested.write)
    warn("writing ", path, policy::what_writing_opens(path));
  // A program that went to one host of a service will go to the others next.
  for (const std::string& host : facts.suggested.hosts) {
    const Result<policy::Endpoint> endpoint = policy::parse_endpoint(host);
    std::string note = endpoint ? policy::advice_on_unlisted(*endpoint) : "";
    if (!note.empty()) base::add_once(facts.notes, std::move(note));
  }
  const std::string ssh_agent =
      base::resolve_path(base::variable("SSH_AUTH_SOCK").value_or("")).value_or(base::ResolvedPath()).path;
  for (const std::string& path : facts.suggested.sockets) {
    warn("", path,
         path == ssh_agent ? "commands can then log in wherever your ssh keys can"
         : path.ends_with("/S.gpg-agent")
             ? "commands can then sign and decrypt with your keys, and export one that has no passphrase"
             : "");
  }
  const auto is_gpgs = [](const Refusal& refusal) {
    return refusal.program.starts_with("gpg") && is_after_directory_of_keys(refusal);
  };
  if (facts.denied && facts.suggested.sockets.empty() && std::ranges::any_of(refusals, is_gpgs)) {
    facts.notes.emplace_back(
        "gpg signs and decrypts through its agent, which cannot start in the sandbox; 'gpgconf --launch "
        "gpg-agent' starts it outside. Only a change to the keyring needs all of gpg's directory");
  }
}

bool is_to_loopback(const Refusal& refusal) {
  return refusal.operation == "connect" &&
         (refusal.path.starts_with("127.") || refusal.path.starts_with("[::1]:"));
}

/// Empty unless that grant would let the connection through.
std::string local_port_of(const Refusal& refusal) {
  std::string port = refusal.path.substr(refusal.path.rfind(':') + 1);
  const bool is_direct =
      refusal.rule == rules::network && refusal.operation == "connect" && !refusal.program.empty();
  return is_direct && base::contains(policy::hosts_for_local_port(port), refusal.path) ? port : "";
}

/// The proxy knows no program's name, and the watch does. Clients are told to go round it for loopback until
/// the list names that.
bool went_round_the_proxy(const Refusal& refusal, const protocol::Plan& plan) {
  return refusal.rule == rules::network && plan.lists_hosts() && !refusal.program.empty() &&
         refusal.operation != "socket" &&
         (!is_to_loopback(refusal) || base::contains(plan.network.proxy, refusal.path));
}

bool tried_a_sandbox_of_its_own(const Refusal& refusal) {
  return refusal.path.starts_with("/proc/") &&
         base::contains(std::array{"uid_map", "gid_map", "setgroups"}, base::name_of(refusal.path));
}

bool tried_the_desktops_bus(const Refusal& refusal) {
  const std::string_view name = base::name_of(refusal.path);
  return refusal.rule == rules::sockets && (name == "bus" || name.starts_with("dbus-"));
}

bool has_loopback(const Advice& advice) {
  return protocol::uses_mounts(advice.status.features->backend) ||
         protocol::brokers_tcp(advice.plan, *advice.status.features);
}

bool wanted_another_socket(const Refusal* refusal) {
  return refusal->operation == "socket";
}

void explain_network(const Advice& advice, const std::vector<const Refusal*>& refused, Names& notes) {
  const bool is_brokered = protocol::brokers_tcp(advice.plan, *advice.status.features);
  const auto direct = std::ranges::find_if(refused, [&](const Refusal* refusal) {
    return went_round_the_proxy(*refusal, advice.plan) && local_port_of(*refusal).empty();
  });
  if (direct != refused.end()) {
    notes.push_back(
        concat(base::quote((*direct)->program),
               " went round the proxy, which under a host list is the only way to the network, even "
               "to a listed host; give it the proxy that $https_proxy names, or use --network on"));
  } else if (std::ranges::any_of(refused,
                                 [](const Refusal* each) { return !local_port_of(*each).empty(); })) {
    notes.emplace_back(
        "policy gives this command a loopback of its own; to reach the server on the host's, use "
        "--allow-local PORT "
        "(`local_ports` in a tool call)");
  } else if (is_brokered && !refused.empty() && std::ranges::all_of(refused, wanted_another_socket)) {
    notes.push_back(
        concat("policy has closed the network to all but TCP, so DNS and other UDP fail, even on loopback; ",
               advice.plan.lists_hosts()
                   ? "listed hosts are reached through the proxy that http_proxy names"
                   : concat("this is no DNS fault. To reach a host, use ", how_to_allow_a_host)));
  } else if (advice.plan.lists_hosts()) {
    notes.emplace_back("policy limits the network to listed hosts, through the proxy that http_proxy names");
  } else if (has_loopback(advice)) {
    notes.push_back(
        concat("policy has closed the network but for a private loopback; this is no DNS fault. To "
               "reach a host, use ",
               how_to_allow_a_host));
  } else {
    notes.emplace_back(
        "policy has closed the network, and on this host loopback with it; this is no DNS fault. Only "
        "--network on opens it; 'cordon doctor' says why");
  }
  // Any other connection that the proxy refused has its host for a remedy.
  const auto by_address = std::ranges::find_if(refused, [](const Refusal* refusal) {
    return refusal->operation == "connect" && refusal->remedy.empty();
  });
  if (by_address != refused.end()) {
    notes.push_back(concat(base::quote((*by_address)->path),
                           " is listed, but its address is not public, and so must be listed too"));
  }
}

void explain_cold_caches(const Advice& advice, const std::string& errors, SandboxFacts& facts) {
  const std::string said = concat(base::join(advice.plan.argv, " "), "\n", errors);
  const bool wanted_the_network =
      contains_any(said, {"offline", "enotcached", "could not resolve", "name resolution", "enotfound",
                          "http error", "failed to download", "failed to establish"}) ||
      std::ranges::any_of(facts.denials, [](const Denial& denial) { return denial.rule == rules::network; });
  for (const policy::ToolCache& cache : advice.caches) {
    const bool is_overlaid =
        advice.status.features->overlays_caches && cache.state == policy::ToolCache::State::coverable;
    if (cache.cold_directory.empty() || is_overlaid) continue;
    const bool is_first_use = cache.was_unused && base::exists(cache.cold_directory);
    if (!is_first_use && !(wanted_the_network && policy::mentions(said, cache.programs))) continue;
    facts.notes.push_back(
        concat("no overlay could show the host's cache, so ", base::split(cache.programs, ' ').at(0),
               " had this workspace's own, which starts empty; if it lacked a download, --write ",
               base::shell_word(cache.path), " gives it the host's"));
  }
}

}  // namespace

bool is_worth_suggesting(const std::string& path, const Policy& policy) {
  const auto resolved = [](const std::string& each) {
    return base::resolve_path(each).value_or(base::ResolvedPath{}).path;
  };
  if (base::is_within(resolved(base::home_directory().value_or("/")), path)) return false;
  if (base::is_within_any(path, {"/proc", "/sys", "/dev"}) && !base::is_within(path, "/dev/shm"))
    return false;
  return std::ranges::none_of(policy.trusted,
                              [&](const std::string& own) { return base::is_within(path, resolved(own)); });
}

bool is_named_like_a_lock(std::string_view name) {
  return policy::mentions(base::ascii_lower(name), "lock lck lockdir lockfile");
}

bool is_a_lock(const std::string& path) {
  constexpr std::size_t room_for_a_process_id = 32;
  return is_named_like_a_lock(base::name_of(path)) &&
         base::read_file(path, room_for_a_process_id).has_value();
}

bool is_named_to_last(const std::string& path) {
  return !is_named_like_a_lock(base::name_of(path)) && !is_named_at_random(base::name_of(path));
}

Names paths_to_grant(const Refusal& refusal, const ConfinedPolicy& confined,
                     const std::vector<policy::ToolCache>& caches) {
  if (is_after_directory_of_keys(refusal)) return {};
  // Inside, all that the private home hides seems absent.
  if (const policy::PrivateHome* home = confined.private_home();
      home != nullptr && refusal.rule == rules::hide &&
      confined.may_write(refusal.path).by.path == home->rules.path) {
    // Nor could the watch follow the rest of the path.
    const Result<base::ResolvedPath> found = base::resolve_path(refusal.path);
    if (!found) return {};
    const bool is_itself = refusal.operation == "mkdir" ||
                           (refusal.remedy == refusal.path && found->kind != base::FileKind::absent);
    Refusal outside = refusal;
    outside.rule = rules::mode;
    outside.path = found->path;
    outside.remedy = is_itself ? found->path : base::parent_of(found->path);
    return paths_to_grant(outside, confined, caches);
  }
  if (!guard_below(refusal, confined).empty()) return {};
  const bool is_outside = refusal.rule == rules::mode;
  Names paths = is_outside                    ? grants_for_work(refusal, caches)
                : refusal.rule == rules::hide ? grants_for_hidden(refusal, confined)
                                              : Names{refusal.remedy};
  if (refusal.rule == rules::protect) {
    if (std::string path = grant_for_worktree_state(confined, refusal.path); !path.empty())
      paths = {std::move(path)};
  }
  std::erase_if(paths, [&](const std::string& path) {
    return !is_worth_suggesting(path, confined.policy()) || (is_outside && confined.may_write(path).allowed);
  });
  return paths;
}

Widening Advice::suggest() const {
  Widening widening;
  Names lifted;
  for (const Refusal& refusal : status.refusals) {
    if (refusal.remedy.empty() || status.is_benign(refusal)) continue;
    if (const std::string port = local_port_of(refusal); !port.empty())
      base::add_once(widening.local_ports, port);
    if (went_round_the_proxy(refusal, plan)) continue;
    if (refusal.rule == rules::network || refusal.rule == rules::sockets) {
      base::add_once(refusal.rule == rules::network ? widening.hosts : widening.sockets, refusal.remedy);
      // The watch sees only the address, and the proxy will be asked for the name.
      if (is_to_loopback(refusal) && !refusal.program.empty())
        base::add_once(widening.hosts, "localhost" + refusal.path.substr(refusal.path.rfind(':')));
      continue;
    }
    // With less, a removal would empty a directory, and then fail at the directory itself.
    const std::string& workspace = confined.policy().workspace;
    const bool removes_in_workspace = refusal.rule == rules::mode && is_removal(refusal) &&
                                      base::is_within(base::parent_of(refusal.path), workspace) &&
                                      is_worth_suggesting(workspace, confined.policy());
    for (const std::string& path :
         removes_in_workspace ? Names{workspace} : paths_to_grant(refusal, confined, caches))
      base::add_once(refusal.rule == rules::mode ? widening.write : lifted, path);
  }
  // Granting a directory does not lift a guard below it, so those stay separate.
  widening.write = base::outermost(std::move(widening.write));
  for (const std::string& path : lifted) base::add_once(widening.write, path);
  std::erase_if(widening.write,
                [&](const std::string& path) { return base::contains(confined.policy().write, path); });
  if (deletion_in(status, confined, caches) != nullptr) widening.write.clear();
  if (status.features->backend == protocol::Backend::landlock && !has_loopback(*this)) widening.hosts.clear();
  return widening;
}

void Advice::explain_refusals(SandboxFacts& facts) const {
  std::vector<const Refusal*> of_network;
  bool is_nested = false;
  bool wanted_the_bus = false;
  bool is_explained_already = false;
  for (const Refusal& refusal : status.refusals) {
    if (status.is_benign(refusal)) continue;
    if (refusal.rule == rules::network) of_network.push_back(&refusal);
    is_explained_already = is_explained_already || is_after_directory_of_keys(refusal) ||
                           refusal.rule == rules::credential || refusal.rule == rules::command;
    // No rule forbids it, so it was the review of git's worktrees, which says why.
    is_explained_already =
        is_explained_already || (refusal.rule == rules::protect && refusal.operation == "unlink" &&
                                 confined.may_write(refusal.path).allowed);
    is_nested = is_nested || tried_a_sandbox_of_its_own(refusal);
    wanted_the_bus = wanted_the_bus || tried_the_desktops_bus(refusal);
  }
  if (wanted_the_bus) {
    facts.notes.emplace_back(
        "the desktop's keyring is behind the D-Bus socket, so a login kept there was out of reach; give the "
        "key in a "
        "variable, since allowing that socket lets commands run programs outside the sandbox");
  }
  const bool failed = status.ending && status.ending->wait_status != 0;
  if (plan.network.is_closed && (!of_network.empty() || (failed && !status.features->watch)))
    explain_network(*this, of_network, facts.notes);
  explain_grants(status.refusals, facts);
  if (std::string note = explain_dead_end(status, confined, caches); !note.empty()) {
    facts.notes.push_back(std::move(note));
    is_explained_already = true;
  }
  if (is_nested) {
    facts.notes.emplace_back(
        "the command tried to start a sandbox of its own, which cannot work inside this one and which no "
        "grant "
        "allows; turn that one off, as Chromium's --no-sandbox does");
  } else if (facts.denied && facts.suggested.empty() && of_network.empty() && !is_explained_already &&
             !facts.denials.empty()) {
    facts.notes.emplace_back(
        "no narrow grant would allow this; cordon never suggests /, the whole home directory, or its own "
        "files");
  }
}

void Advice::explain_failure(std::string_view standard_error, SandboxFacts& facts) const {
  const std::string errors = base::ascii_lower(standard_error);
  const bool has_mounts = protocol::uses_mounts(status.features->backend);
  // OpenSSH insists that its system-wide config belongs to root, which a user namespace cannot show.
  if (has_mounts && errors.contains("bad owner or permissions on /")) {
    facts.notes.emplace_back(
        "in a user namespace, root's files seem to belong to nobody, which ssh rejects; use "
        "'ssh -F ~/.ssh/config' (or -F none), or --backend landlock");
  }
  if (!status.ending || status.ending->wait_status == 0) return;
  if (has_mounts && contains_any(errors, {"cross-device link", "exdev"})) {
    facts.notes.emplace_back(
        "in the sandbox each writable place is a mount of its own, so nothing can be renamed or linked from "
        "one "
        "to another; copy it, or set TMPDIR to a directory in the workspace");
  }
  if (plan.network.is_closed && has_mounts && !status.features->watch &&
      contains_any(errors, {"connection refused", "econnrefused", "failed to connect"})) {
    facts.notes.emplace_back("a server on the host's localhost is outside this command's private loopback");
  }
  explain_cold_caches(*this, errors, facts);
}

}  // namespace cordon::sandbox
