#include "launcher/linux/watch/watcher.hpp"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/path.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "launcher/linux/watch/noise.hpp"

namespace cordon::launcher {
namespace {

// Linux 6.6: hand the processor straight from caller to watcher and back.
constexpr unsigned long set_listener_flags = SECCOMP_IOW(4, std::uint64_t);
constexpr unsigned long synchronous_wake_up = 1;

constexpr std::size_t max_program_name = 64;

bool keeps_ids(const Syscall& entry, const seccomp_data& call, const Credentials& own) {
  return own.user == 0 && own.group == 0 &&
         std::all_of(call.args, call.args + entry.value,
                     [](std::uint32_t id) { return id == 0 || id == UINT32_MAX; });
}

bool changes_nothing(const Call& call) {
  return call.times && (*call.times)[0].tv_nsec == UTIME_OMIT && (*call.times)[1].tv_nsec == UTIME_OMIT;
}

}  // namespace

Watcher::Watcher(Descriptor listener, const protocol::Plan& plan, const protocol::BackendFeatures& features,
                 const FilterOptions& options, Reporter report)
    : listener_(std::move(listener)),
      plan_(plan),
      features_(features),
      options_(options),
      report_(std::move(report)),
      refusal_errno_(protocol::uses_mounts(features.backend) ? EROFS : EACCES),
      permitted_(effective_capabilities()),
      own_credentials_(Credentials::own()),
      credentials_(own_credentials_),
      unclaimed_roots_(plan.create),
      read_memory_([this](std::uint64_t address, std::span<char> buffer) {
        return caller_.read_memory(address, buffer);
      }),
      paths_(plan, features.backend),
      observer_(paths_, features.backend, caller_, credentials_),
      connections_(plan, features.backend),
      mediator_(paths_),
      log_(report_) {
  ioctl(listener_.get(), set_listener_flags, synchronous_wake_up);
}

void Watcher::answer_one() {
  seccomp_notif request{};
  // This fails when a signal has interrupted the call meanwhile.
  if (ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &request) != 0) return;
  send(request.id, decide(request));
}

Watcher::Response Watcher::decide(const seccomp_notif& request) {
  const Syscall* const entry = find_syscall(request.data);
  if (entry == nullptr) return {ENOSYS};
  caller_.become(static_cast<pid_t>(request.pid));

  if (entry->action == Action::change_ids || entry->action == Action::change_privileges) {
    if (entry->action == Action::change_privileges || !keeps_ids(*entry, request.data, own_credentials_)) {
      credentials_may_differ_ = true;
    }
    return {};
  }
  if (entry->action == Action::socket) {
    record({.operation = "socket",
            .path = "*:*",
            .rule = std::string(rules::network),
            .noise = protocol::Noise::if_command_succeeds});
    return {EACCES};
  }
  if (entry->action == Action::mount) {
    // For anyone else it would have failed anyway.
    if (own_credentials_.user == 0) {
      record({.operation = entry->name,
              .path = "/",
              .rule = std::string(rules::mode),
              .noise = protocol::Noise::if_command_succeeds});
    }
    return {EPERM};
  }
  if (!credentials_may_differ_) return decide_as_caller(*entry, request);

  const std::optional<Credentials> theirs = Credentials::of(caller_);
  if (theirs == own_credentials_) return decide_as_caller(*entry, request);
  Response response;
  if (theirs && theirs->adopt(permitted_)) {
    credentials_ = *theirs;
    response = decide_as_caller(*entry, request);
    credentials_ = own_credentials_;
  } else if (options_.mediate && changes_metadata(entry->action)) {
    response.error = EPERM;
  }
  // Going on with the wrong identity would be worse than ending the command.
  if (!own_credentials_.adopt(permitted_)) _exit(protocol::exit_refused);
  return response;
}

Watcher::Response Watcher::decide_as_caller(const Syscall& entry, const seccomp_notif& request) {
  const bool must_mediate = options_.mediate && changes_metadata(entry.action) &&
                            (entry.action != Action::truncate || options_.mediate_truncation);
  if (!must_mediate && observer_.is_on_allowed_descriptor(entry, request.data)) return {};
  const std::expected<Call, int> call = decode(entry, request.data, read_memory_);
  if (!call) {
    if (call.error() == EPERM) log_.add_unreadable();
    return must_mediate ? Response{call.error()} : Response{};
  }
  if (changes_nothing(*call)) return {0};
  if (must_mediate) return mediate(*call, request.id);
  if (call->action == Action::connect || call->action == Action::send_to) return observe_connection(*call);
  if (call->action == Action::bind) {
    if (call->address.family != AF_UNIX) return {};
    connections_.note_bind(*call,
                           call->target.path.empty() ? Resolved{} : resolve(call->target, caller_, paths_));
    if (call->target.path.empty()) return {};
  }
  return observe(*call);
}

Watcher::Response Watcher::observe(const Call& call) {
  if (observer_.is_plainly_allowed(call)) return {};
  const Resolved target = resolve(call.target, caller_, paths_);
  if (call.action == Action::open && options_.broker_ptys) {
    if (std::optional<Descriptor> pty = ptys_.open(target, static_cast<int>(call.flags))) {
      return {*pty ? 0 : errno, *std::move(pty), (call.flags & O_CLOEXEC) != 0};
    }
  }
  if (call.action == Action::mkdir && claims_new_root(call, target)) return {0};

  Response response;
  for (protocol::Refusal& refusal : observer_.examine(call, target)) {
    // The kernel refuses what lies outside the roots; inside them it may not know of the guard.
    if (refusal.rule != rules::mode) response.error = refusal_errno_;
    record(std::move(refusal));
  }
  return response;
}

Watcher::Response Watcher::observe_connection(const Call& call) {
  const Resolved target = call.target.path.empty() ? Resolved{} : resolve(call.target, caller_, paths_);
  std::optional<protocol::Refusal> refusal = connections_.examine(call, target);
  if (!refusal) return {};
  const bool kernel_refuses =
      refusal->rule == rules::network || protocol::kernel_guards_sockets(plan_, features_);
  record(*std::move(refusal));
  return kernel_refuses ? Response{} : Response{EACCES};
}

// Never answers "continue": the kernel would then read arguments that another thread may have changed.
Watcher::Response Watcher::mediate(const Call& call, std::uint64_t request_id) {
  const Resolved target = resolve(call.target, caller_, paths_);
  if (!target.object) return {target.error != 0 ? target.error : ENOENT};
  // If the caller has died, its id may have named another process while we looked.
  if (ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_ID_VALID, &request_id) != 0) return {ESRCH};
  if (mediator_.may_change(target) || ptys_.is_own(target)) return {Mediator::perform(call, target)};

  std::vector<protocol::Refusal> refusals = observer_.examine(call, target);
  if (refusals.empty()) return {EPERM};
  record(std::move(refusals[0]));
  return {refusal_errno_};
}

// The launcher had to make a granted directory in order to grant it. The command's own mkdir must not fail
// for that.
bool Watcher::claims_new_root(const Call& call, const Resolved& target) {
  if (std::erase(unclaimed_roots_, target.path) == 0) return false;
  const std::string status = caller_.read_proc("status");
  const std::vector<std::string_view> mask = status_field(status, "Umask");
  if (!mask.empty() && mediator_.may_change(target)) {
    const mode_t mode = call.number & 01777 & ~base::parse_number<mode_t>(mask[0], 8).value_or(0);
    chmod(magic_link(target.object.get()).c_str(), mode | (target.status.st_mode & S_ISGID));
  }
  report_(protocol::Claimed{target.path});
  return true;
}

void Watcher::record(protocol::Refusal refusal) {
  const std::vector<std::string> arguments = caller_.arguments();
  if (!arguments.empty()) refusal.program = base::name_of(arguments[0]).substr(0, max_program_name);
  // Into a directory that was made in advance for the grant, cp would copy one level deeper.
  if (refusal.program == "cp" && refusal.operation == "mkdir" && refusal.rule == rules::mode)
    refusal.remedy = base::parent_of(refusal.path);
  refusal.noise = judge_noise(refusal, arguments);
  log_.add(std::move(refusal));
}

void Watcher::send(std::uint64_t request_id, const Response& response) const {
  seccomp_notif_resp raw{.id = request_id, .error = -response.error.value_or(0)};
  if (!response.error) raw.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  if (response.file) {
    seccomp_notif_addfd added{.id = request_id,
                              .srcfd = static_cast<std::uint32_t>(response.file.get()),
                              .newfd_flags = response.close_on_exec ? O_CLOEXEC : 0U};
    raw.val = ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_ADDFD, &added);
    if (raw.val < 0) raw = {.id = request_id, .error = -errno};
  }
  ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &raw);
}

}  // namespace cordon::launcher
