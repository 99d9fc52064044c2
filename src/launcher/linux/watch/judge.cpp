#include "launcher/linux/watch/judge.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <new>

#include "base/files.hpp"
#include "base/listing.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "launcher/linux/supervise/limits.hpp"
#include "launcher/linux/supervise/process_tree.hpp"
#include "launcher/linux/watch/executor.hpp"
#include "launcher/linux/watch/noise.hpp"
#include "launcher/linux/watch/own_failure.hpp"

namespace cordon::launcher {
namespace {

constexpr std::size_t max_program_name = 64;
constexpr std::size_t max_remembered_mounts = 64;

bool keeps_ids(const Syscall& entry, const seccomp_data& call, const Credentials& own) {
  return own.user == 0 && own.group == 0 &&
         std::all_of(call.args, call.args + entry.value,
                     [](std::uint32_t id) { return id == 0 || id == UINT32_MAX; });
}

bool is_own_id(std::uint32_t id, std::uint32_t own) {
  return id == own || id == UINT32_MAX;
}

bool changes_nothing(const Call& call) {
  return call.times && (*call.times)[0].tv_nsec == UTIME_OMIT && (*call.times)[1].tv_nsec == UTIME_OMIT;
}

}  // namespace

Response Judge::decide(const seccomp_notif& request) {
  const Syscall* const entry = find_syscall(request.data);
  if (entry == nullptr) return {ENOSYS};
  own_failure = {};
  call_identity_ = {static_cast<pid_t>(request.pid), request.data.nr, request.id};
  Response response;
  try {
    if (watcher_.plan.processes.is_agent && std::cmp_not_equal(request.pid, caller_.thread()) &&
        command_leader_of(static_cast<pid_t>(request.pid)) != 0)
      prefer_for_ending(watcher_.writable_proc, static_cast<pid_t>(request.pid));
    caller_.become(static_cast<pid_t>(request.pid));
    if (watcher_.holds_writes) settle_held_writes(entry->action);
    response = decide_by_action(*entry, request.data);
  } catch (const std::bad_alloc&) {
    // This thread may still have the caller's identity.
    if (watcher_.credentials_may_differ) _exit(protocol::exit_refused);
    note_failure(ENOMEM);
  }
  return own_failure ? after_own_failure(std::move(response)) : std::move(response);
}

Response Judge::after_own_failure(Response response) {
  if (!is_waiting() && errno == ENOENT) return {ESRCH};
  // A program such as ssh-agent closes itself to tracing, and could otherwise write nothing at all.
  if (own_failure.is_unreadable && (response.error || !watcher_.refuses_unreadable_calls)) {
    watcher_.log.add_unreadable();
    if (!response.error)
      watcher_.saver.note_gap(caller_.thread(),
                              "a process that forbids tracing made calls that the watch could not read");
    return response;
  }
  watcher_.log.add_unjudged(own_failure.error);
  return {own_failure.error};
}

Response Judge::decide_by_action(const Syscall& entry, const seccomp_data& raw) {
  switch (entry.action) {
    case Action::change_ids:
      if (keeps_ids(entry, raw, watcher_.own_credentials)) return {};
      [[fallthrough]];
    case Action::change_privileges:
      watcher_.credentials_may_differ = true;
      return {};
    case Action::control_process:
    case Action::set_priority:
    case Action::set_io_priority:
      return guard_processes(entry, raw);
    case Action::kill:
    case Action::signal_by_descriptor:
      return signal_peers(entry, raw);
    case Action::execute:
      return decide_start(entry, raw);
    case Action::begin:
      return decide_beginning();
    case Action::socket:
      return decide_socket(raw);
    case Action::mount:
      // For anyone else it would have failed anyway.
      if (watcher_.own_credentials.user == 0) {
        record({.operation = entry.name,
                .path = "/",
                .rule = std::string(rules::mode),
                .noise = protocol::Noise::if_command_succeeds});
      }
      return {EPERM};
    default:
      return watcher_.credentials_may_differ ? with_callers_credentials(entry, raw)
                                             : decide_as_caller(entry, raw);
  }
}

// The arguments are in registers, so the kernel acts on the very process that is checked here.
Response Judge::guard_processes(const Syscall& entry, const seccomp_data& call) {
  const ProcessTarget target = process_target(entry, call);
  if (target.kind == ProcessTarget::Kind::none) return {};
  if (target.kind == ProcessTarget::Kind::by_id) {
    if (target.id == caller_.thread() || caller_.has_own_process_ids() || is_in_sandbox(target.id)) return {};
    if (kill(target.id, 0) != 0) return {errno};
  }
  record({.operation = entry.name,
          .path = "/proc/" + std::to_string(target.kind == ProcessTarget::Kind::by_id ? target.id : getpid()),
          .rule = std::string(rules::mode)});
  return {EPERM};
}

// Landlock judges whatever is not sent here, so a failure of the watch's own loses nothing.
Response Judge::signal_peers(const Syscall& entry, const seccomp_data& raw) {
  const std::optional<Credentials> sender =
      watcher_.credentials_may_differ ? Credentials::of(caller_) : credentials_;
  std::optional<Response> sent = sender ? watcher_.peers.signal(entry, raw, caller_, *sender) : std::nullopt;
  own_failure = {};
  return sent ? *std::move(sent) : Response{};
}

// Credentials belong to a thread, so the other workers keep theirs.
Response Judge::with_callers_credentials(const Syscall& entry, const seccomp_data& raw) {
  const std::optional<Credentials> theirs = Credentials::of(caller_);
  if (theirs == watcher_.own_credentials) return decide_as_caller(entry, raw);
  Response response;
  if (theirs && theirs->adopt(watcher_.permitted)) {
    credentials_ = *theirs;
    response = decide_as_caller(entry, raw);
    credentials_ = watcher_.own_credentials;
  } else {
    note_failure(EPERM);
  }
  // Going on with the wrong identity would be worse than ending the command.
  if (!watcher_.own_credentials.adopt(watcher_.permitted)) _exit(protocol::exit_refused);
  return response;
}

Response Judge::decide_as_caller(const Syscall& entry, const seccomp_data& raw) {
  const bool must_mediate = watcher_.options.mediate && changes_metadata(entry.action) &&
                            (entry.action != Action::truncate || watcher_.options.mediate_truncation);
  // The kernel would say EINVAL of an id that the user namespace lacks, and outside it says EPERM.
  const bool names_another_owner = entry.action == Action::chown && watcher_.options.has_one_id &&
                                   !entry.is(Layout::short_ids) &&
                                   !(is_own_id(raw.args[entry.value], credentials_.user) &&
                                     is_own_id(raw.args[entry.value + 1], credentials_.group));
  if (CallPaths paths; !must_mediate && !names_another_owner &&
                       is_on_allowed_descriptor(entry, raw, caller_, watcher_.paths, paths)) {
    save({.action = entry.action}, paths);
    return {};
  }
  const std::expected<Call, int> call = decode(entry, raw, read_memory_);
  if (!call) {
    // The kernel can read some memory that the watch cannot, such as a mapping that is only writable.
    return must_mediate || call.error() == EFAULT ? Response{call.error()} : Response{};
  }
  if (changes_nothing(*call)) return {0};
  if (names_another_owner) {
    const Resolved target = find(call->target);
    return {target.object || target.error == 0 ? EPERM : target.error};
  }
  if (must_mediate) return mediate(*call);
  if (watcher_.options.sockets == FilterOptions::Sockets::brokered &&
      (call->address.family == AF_INET || call->address.family == AF_INET6))
    return broker_tcp(*call, static_cast<int>(raw.args[0]));
  if (call->action == Action::connect || call->action == Action::send_to)
    return observe_connection(*call, static_cast<int>(raw.args[0]));
  if (call->action == Action::bind) {
    if (call->address.family != AF_UNIX) return {};
    watcher_.connections.note_bind(*call, call->target.path.empty() ? Resolved{} : find(call->target));
    if (call->target.path.empty()) return {};
  }
  return observe(*call);
}

Response Judge::observe(const Call& call) {
  // With RESOLVE_IN_ROOT, the kernel finds another file than the watch does.
  if (call.action == Action::open && (call.number & RESOLVE_IN_ROOT) != 0 &&
      (call.flags & O_ACCMODE) != O_RDONLY)
    watcher_.saver.note_gap(caller_.thread(), "a file was opened with RESOLVE_IN_ROOT");
  if (CallPaths paths; is_plainly_allowed(call, caller_, watcher_.paths, paths) && !may_concern_host(call)) {
    if (std::optional<Response> decided = mind_stores(call, paths)) return *std::move(decided);
    save(call, paths);
    return {};
  }
  CallNames names{find(call.target, Parent::needed)};
  if (own_failure) return {};
  if (has_source(call.action)) names.source = find(call.source, Parent::needed);
  if (call.action == Action::open && watcher_.options.broker_ptys) {
    if (std::optional<Descriptor> pty = watcher_.ptys.open(names.target, static_cast<int>(call.flags)))
      return Response::hand_in(*std::move(pty), call.flags);
  }
  if (call.action == Action::open && watcher_.writable_proc >= 0) {
    if (Descriptor setting = open_own_setting(watcher_.writable_proc, call, names.target, caller_))
      return Response::hand_in(std::move(setting), call.flags);
  }
  if (call.action == Action::mkdir && claims_new_root(call, names)) return {0};
  if (call.action == Action::rmdir && base::contains(watcher_.plan.files.caches.paths, names.target.path))
    return remove_cache(names.target);

  Refusals refusals = examine(call, names, watcher_.paths);
  if (std::optional<Response> decided = ask_about_guard(call, names, refusals)) return *std::move(decided);
  if (std::optional<Response> made = execute_if_granted(call, refusals)) return *std::move(made);
  if (refusals.empty()) {
    if (auto decided = mind_stores(call, {names.target.path, names.source.path})) return *std::move(decided);
    save(call, names);
  }
  Response response;
  for (protocol::Refusal& refusal : refusals) {
    // The kernel refuses what lies outside the roots; inside them it may not know of the guard.
    // Nor can it refuse to change a file that was handed in for a grant.
    if (refusal.rule != rules::mode || (changes_metadata(call.action) && widened_paths()))
      response.error = refusal_errno_;
    record(std::move(refusal));
  }
  return response;
}

// Never answers "continue": the kernel would then read arguments that another thread may have changed.
Response Judge::mediate(const Call& call) {
  CallNames names{find(call.target)};
  const Resolved& target = names.target;
  if (S_ISREG(target.status.st_mode) && target.status.st_nlink > 1) {
    if (std::optional<Response> failed = leave_store(call, target.path)) return *std::move(failed);
    names.target = find(call.target);
  }
  if (!target.object) return {target.error != 0 ? target.error : ENOENT};
  const bool is_allowed = may_change(target) || watcher_.ptys.is_own(target);
  if (!required(is_waiting()) || own_failure) return {EPERM};
  if (is_allowed) save(call, names);
  if (is_allowed) return execute(call, names);

  Refusals refusals = examine(call, names, watcher_.paths);
  if (const std::optional<Response> made = ask_about_guard(call, names, refusals); made && made->error)
    return {made->error};
  if (std::optional<Response> made = execute_if_granted(call, refusals)) return *std::move(made);
  if (refusals.empty()) return {EPERM};
  record(std::move(refusals[0]));
  return {refusal_errno_};
}

bool Judge::may_change(const Resolved& target) {
  if (!target.path.starts_with('/'))
    return target.path.starts_with("pipe:") || target.path.starts_with("socket:");
  // A file with no name left, such as a memfd, is nowhere. Some filesystems report 0 links for everything.
  if (target.status.st_nlink == 0 && S_ISREG(target.status.st_mode) && target.path.ends_with(" (deleted)"))
    return true;
  return watcher_.paths.may_write(target.path).allowed && is_in_this_namespace(target);
}

// The path of a descriptor that was passed in from another mount namespace says nothing about ours.
bool Judge::is_in_this_namespace(const Resolved& target) {
  const std::optional<std::uint64_t> mount = looked_up(mount_of(target.object));
  if (mount && own_mounts_.contains(*mount)) return true;

  for (std::string path = target.path; watcher_.paths.may_write(path).allowed; path = base::parent_of(path)) {
    Descriptor named =
        looked_up(open_resolving(AT_FDCWD, path.c_str(), O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS));
    const std::optional<struct stat> status = named ? required(status_of(named.get())) : std::nullopt;
    if (status && S_ISDIR(status->st_mode) && mount && mount == looked_up(mount_of(named))) {
      if (own_mounts_.size() < max_remembered_mounts) own_mounts_.emplace(*mount, std::move(named));
      return true;
    }
    if (status && is_same_file(*status, target.status)) return true;
    if (path == "/") break;
  }
  return false;
}

// The launcher had to make a granted directory in order to grant it. The command's own mkdir must not fail
// for that.
bool Judge::claims_new_root(const Call& call, const CallNames& names) {
  const Resolved& target = names.target;
  if (std::erase(*watcher_.unclaimed_roots.lock(), target.path) == 0) return false;
  if (const std::optional<mode_t> mask = caller_.status().first("Umask", 8); mask && may_change(target)) {
    const mode_t mode = (call.mode & 01777 & ~*mask) | (target.status.st_mode & S_ISGID);
    errno = execute({.action = Action::chmod, .number = mode}, names).error.value_or(0);
    std::ignore = looked_up(errno == 0);
  }
  watcher_.report(protocol::Claimed{target.path});
  return true;
}

// A tool that clears its cache ends by removing the directory, which is a mount here. Empty is as good.
Response Judge::remove_cache(const Resolved& target) {
  if (!base::list_directory(target.path).empty()) return {ENOTEMPTY};
  base::add_once(*watcher_.unclaimed_roots.lock(), target.path);
  return {0};
}

protocol::Refusal Judge::attributed(protocol::Refusal refusal) const {
  const std::vector<std::string> arguments = caller_.arguments();
  // Some programs rewrite their command line as one word.
  if (!arguments.empty())
    refusal.program =
        base::name_of(arguments[0].substr(0, arguments[0].find(" --"))).substr(0, max_program_name);
  // Nothing longer can be granted.
  while (refusal.remedy.size() >= PATH_MAX) refusal.remedy = base::parent_of(refusal.remedy);
  refusal.noise = judge_noise(watcher_.plan.watch.noise, refusal, arguments);
  return refusal;
}

void Judge::give_notice(const std::string& path, bool is_source) {
  const auto matches = [&](const std::string& pattern) {
    // A directory stands for all names in it, and for those that are moved away too.
    if (pattern.starts_with('/')) return base::is_within(path, pattern);
    return !is_source && base::matches_name(pattern, std::string(base::name_of(path)));
  };
  if (!path.starts_with('/') || std::ranges::none_of(watcher_.plan.watch.noticed_names, matches)) return;
  const protocol::Question notice{.refusal = {.path = path}, .is_notice = true};
  std::ignore = watcher_.questions.ask(notice, [this] { return is_waiting(); });
}

void Judge::save(const Call& call, const CallPaths& paths) {
  give_notice(paths.target, false);
  give_notice(paths.source, true);
  if (!watcher_.saver.covers(paths)) return;
  const bool is_another = credentials_ != watcher_.own_credentials;
  if (is_another && !watcher_.own_credentials.adopt(watcher_.permitted)) _exit(protocol::exit_refused);
  watcher_.saver.before(call, paths, call_identity_);
  if (is_another && !credentials_.adopt(watcher_.permitted)) _exit(protocol::exit_refused);
}

void Judge::save(const Call& call, const CallNames& names) {
  if (watcher_.plan.undo.store.empty()) {
    give_notice(names.target.path, false);
    return give_notice(names.source.path, true);
  }
  for (const Resolved* const each : {&names.target, &names.source}) {
    if (each == &names.source && !has_source(call.action)) continue;
    if (!each->path.starts_with('/') || !watcher_.paths.may_read(each->path).allowed) return;
    if (each->object && each->status.st_nlink > 0 && each->path.ends_with(" (deleted)") &&
        !base::exists(each->path) && watcher_.saver.covers({each->path}))
      watcher_.saver.note_change_of_deleted(caller_.thread(), each->status);
  }
  save(call, CallPaths{names.target.path, names.source.path});
}

void Judge::record(protocol::Refusal refusal) {
  if (!own_failure) watcher_.log.add(attributed(std::move(refusal)));
}

}  // namespace cordon::launcher
