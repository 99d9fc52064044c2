#include "launcher/linux/confine/profile.hpp"

#include <linux/seccomp.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "base/files.hpp"
#include "launcher/linux/confine/landlock.hpp"

namespace cordon::launcher {
namespace {

/// A filter chain has room for one listener, and only trying tells whether it is taken.
bool can_add_listener() {
  const std::vector<sock_filter> allow_all{{BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}};
  const auto add = [&] {
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && install_filter(allow_all, true) >= 0;
  };
  return in_child_process(add) == 0;
}

/// The watch needs the notification calls of Linux 5.9, which also brought close_range. gVisor has only that.
bool kernel_has_listeners() {
  return close_range(1, 0, 0) != 0 && errno == EINVAL &&
         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, nullptr) < 0 &&
         errno == EFAULT;
}

/// Yama's last level holds against any capability.
bool may_read_every_process() {
  return has_capability(CAP_SYS_PTRACE) &&
         base::read_file("/proc/sys/kernel/yama/ptrace_scope", 2).value_or("") != "3\n";
}

FilterOptions choose_filter(const protocol::Plan& plan, const protocol::BackendFeatures& features,
                            bool privileged) {
  const bool on_landlock = features.backend == protocol::Backend::landlock;
  const bool reaches_writable_mount =
      on_landlock || features.exposed_input || features.exposed_output || features.receives_mounts;
  FilterOptions options{
      .watch = features.watch, .mediate = features.watch && reaches_writable_mount, .privileged = privileged};
  options.mediate_truncation = options.mediate && features.landlock_abi < protocol::landlock_abi::truncation;
  options.has_one_id = !on_landlock && geteuid() != 0;
  options.broker_ptys = features.watch && on_landlock;
  options.watch_connections = plan.network.guard_sockets || plan.network.is_closed;
  options.watch_datagrams = plan.network.is_closed ||
                            (plan.network.guard_sockets && !protocol::kernel_guards_sockets(plan, features));
  options.allow_io_uring = !features.watch && !plan.network.is_closed;
  if (plan.network.is_closed)
    options.sockets = on_landlock ? FilterOptions::Sockets::local : FilterOptions::Sockets::namespaced;
  if (protocol::brokers_tcp(plan, features)) options.sockets = FilterOptions::Sockets::brokered;
  options.watch_beginnings = !plan.commands.programs.empty() && !may_read_every_process();
  if (plan.undo.each_command || !plan.commands.programs.empty()) options.first_environment = environ;
  options.stays_in_cgroup = features.has_cgroup;
  options.supervisors = {getpid(), getppid()};
  if (on_landlock && plan.host.stands_in) options.supervisors.push_back(plan.host.process);
  return options;
}

}  // namespace

bool can_watch() {
  static const bool possible = prctl(PR_GET_SECCOMP) == 0 ? kernel_has_listeners() : can_add_listener();
  return possible;
}

Result<protocol::BackendFeatures> examine_backend(const protocol::Plan& plan, protocol::Backend backend) {
  protocol::BackendFeatures features{.backend = backend};
  // Without a PID namespace, the watch and the clean-up find processes in the caller's /proc by their ids.
  if (!protocol::uses_mounts(backend) && !proc_is_ours()) {
    return fail(codes::sandbox_unavailable, "/proc is not mounted, or belongs to another PID namespace");
  }
  if (!protocol::is_native(backend)) return features;
  if (protocol::uses_mounts(backend) && prctl(PR_GET_SECCOMP) != 0 && open_tree(-1, nullptr, 0) < 0 &&
      errno == EPERM) {
    return fail(codes::sandbox_unavailable, "a container or another sandbox around this one forbids mounts");
  }
  features.landlock_abi = landlock_version();
  if (backend == protocol::Backend::landlock && features.landlock_abi == 0)
    return base::system_failure("use Landlock");
  // The first ABI refuses every move between directories, which is too much to pay for a second layer.
  if (protocol::uses_mounts(backend) && features.landlock_abi < protocol::landlock_abi::reparenting)
    features.landlock_abi = 0;
  features.watch = plan.watch.is_on && can_watch();
  return features;
}

Result<Profile> Profile::prepare(const protocol::Plan& plan, const protocol::BackendFeatures& features,
                                 bool has_peers) {
  Profile profile;
  if (geteuid() == 0) profile.capabilities = effective_capabilities() & file_capabilities;
  profile.options = choose_filter(plan, features, profile.capabilities != 0);
  profile.options.watch_signals = has_peers && features.landlock_abi >= protocol::landlock_abi::scopes;
  profile.filter = compile_filter(profile.options);
  if (features.landlock_abi > 0) profile.ruleset = CORDON_TRY(build_ruleset(plan, features));
  return profile;
}

const char* Profile::apply(int& listener) const {
  // First: Landlock and seccomp demand it, and it keeps exec from giving root its capabilities back.
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return "forbid new privileges";
  if (!set_capabilities(capabilities, capabilities)) return "drop capabilities";
  if (ruleset && !enter_ruleset(ruleset.get())) return "apply the Landlock rules";
  // Last: nobody answers the filter until exec, so no watched call may follow.
  const int installed = install_filter(filter, options.watch);
  if (installed < 0) return "install the seccomp filter";
  if (options.watch) listener = installed;
  return nullptr;
}

}  // namespace cordon::launcher
