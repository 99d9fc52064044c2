#include "launcher/linux/supervise/keeper.hpp"

#include <sched.h>
#include <sys/prctl.h>

#include <mutex>

#include "base/linux/descriptor_passing.hpp"
#include "base/text.hpp"
#include "launcher/linux/confine/apparmor.hpp"
#include "launcher/linux/confine/inherited.hpp"
#include "launcher/linux/confine/mount_view.hpp"
#include "launcher/linux/confine/network.hpp"
#include "launcher/linux/confine/profile.hpp"
#include "launcher/linux/supervise/bubblewrap.hpp"
#include "launcher/linux/supervise/early_keeper.hpp"
#include "launcher/linux/supervise/keeper_loop.hpp"
#include "launcher/linux/supervise/limits.hpp"
#include "launcher/linux/supervise/process_tree.hpp"
#include "launcher/linux/supervise/space_holder.hpp"
#include "launcher/linux/supervise/start_command.hpp"
#include "launcher/posix/supervision.hpp"
#include "launcher/system/linux/namespaces.hpp"

namespace cordon::launcher {
namespace {

/// The watch acts for the command, so it must have no more power over files than the command has.
Result<> give_up_privileges(Capabilities commands) {
  const Capabilities held = effective_capabilities();
  if (geteuid() == 0 && (held & capability(CAP_SETPCAP)) != 0) limit_bounding_set(commands);
  const Capabilities kept = held & (commands | keeper_capabilities);
  if (!set_capabilities(kept, kept)) return base::system_failure("drop capabilities");
  // So that the command can neither trace this process nor reach its descriptors through /proc.
  return check(prctl(PR_SET_DUMPABLE, 0), "close the keeper to tracing");
}

Result<> report_exec_failure(const protocol::Plan& plan, const protocol::BackendFeatures& features,
                             int error) {
  const std::string why = error == ENOENT ? "command not found" : base::describe_errno(error);
  if (features.backend == protocol::Backend::custom && error != E2BIG) {
    return fail(codes::sandbox_unavailable,
                base::concat("cannot start the runner ", base::quote(plan.argv[0]), ": ", why));
  }
  std::ignore =
      base::write_all(STDERR_FILENO, base::concat("cordon: ", base::inert(plan.argv[0]), ": ", why, "\n"));
  return {};
}

Result<> run(const protocol::Plan& plan, const KeeperLinks& links) {
  protocol::BackendFeatures features = links.features;
  CORDON_TRY(check(prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper"));
  ReopenedDescriptors inherited;
  if (protocol::uses_mounts(features.backend)) inherited = CORDON_TRY(ReopenedDescriptors::reopen(plan));
  features.exposed_input = inherited.exposed_input;
  features.exposed_output = inherited.exposed_output;
  features.overlays_caches = !plan.files.caches.paths.empty();
  features.overlays_temp = !plan.files.temp.paths.empty();
  features.has_cgroup = links.cgroup >= 0;
  if (plan.demands.require_full && plan.processes.has_limits() && !features.has_cgroup &&
      protocol::is_native(features.backend))
    return fail(codes::enforcement_partial,
                "without a delegated cgroup, the limits would be only best-effort");
  const protocol::Assessment assessment = protocol::assess(plan, features);
  CORDON_TRY(protocol::check_promises(plan, features, assessment));

  if (const Descriptor view(links.view_channel); view)
    std::ignore =
        base::send_descriptors(view.get(), 0, {Descriptor(open("/proc/self/ns/mnt", O_RDONLY)).get()});
  apply_environment(protocol::changes_of(plan.environment));
  const ProxyPort proxy_port =
      plan.lists_hosts()
          ? CORDON_TRY(open_proxy_port(plan, links.sharing.hands_over_connections, links.proxy_channel))
          : ProxyPort{};
  if (links.sharing.processes) CORDON_TRY(announce_keeper());
  // bubblewrap's PID namespace shows no other call.
  const Peers peers(features.watch && features.backend != protocol::Backend::bwrap ? links.space : -1,
                    links.loopback);
  if (protocol::brokers_tcp(plan, features)) peers.share_loopback();
  if (plan.session.is_peer) peers.join();
  std::optional<EndingPreference> preference;
  if (const Descriptor hosts(links.hosts_proc); !plan.processes.is_agent)
    preference.emplace(hosts ? hosts.get() : links.writable_proc);
  std::optional<Profile> profile;
  if (protocol::is_native(features.backend)) {
    profile = CORDON_TRY(Profile::prepare(plan, features, peers.may_be_signalled()));
    CORDON_TRY(give_up_privileges(profile->capabilities));
  }

  const SignalQueue signals;
  CORDON_TRY(check(signals.descriptor(), "receive signals"));
  const protocol::Started started{features, assessment};
  // Fails if the front has given up on this backend, and may have started the command on another.
  CORDON_TRY(base::write_all(links.channel, protocol::encode(started)));
  if (preference) preference->raise();
  StartedCommand command = CORDON_TRY(start_command(plan.argv, profile ? &*profile : nullptr, links));
  preference.reset();
  if (command.exec_error != 0) CORDON_TRY(report_exec_failure(plan, features, command.exec_error));
  if (profile) profile->ruleset.reset();

  std::mutex channel_mutex;
  const Reporter report = [&](const protocol::Report& each) {
    const std::scoped_lock lock(channel_mutex);
    if (base::write_all(links.channel, protocol::encode(each))) return;
    // Once a report is lost, no verdict may follow. The front may be gone, and so cannot end the command.
    kill_descendants();
    _exit(protocol::exit_refused);
  };
  std::optional<Watcher> watcher;
  if (command.listener)
    watcher.emplace(
        std::move(command.listener), plan, started, profile->options, links.undo, report, links.writable_proc,
        peers,
        ForwardedConnections(plan, links.sharing.hands_over_connections ? links.proxy_channel : -1,
                             proxy_port.number));
  const auto leave_running = [&](const protocol::Ending& ending) {
    if (watcher) watcher->report_so_far();
    inherited.return_offsets();
    inherited = {};
    detach_streams({STDIN_FILENO});
    report(ending);
  };
  protocol::Ending ending =
      supervise_command(plan, command.process,
                        {links, signals, report, watcher ? &*watcher : nullptr, leave_running,
                         plan.network.is_closed && protocol::uses_mounts(features.backend)});
  ending.keeper_is_stuck = watcher && !watcher->finish() && !has_children();
  inherited.return_offsets();
  // The front may not wait for this process, and its caller may at once run what the command has written.
  inherited = {};
  close_range(STDIN_FILENO, STDERR_FILENO, 0);
  report(ending);
  _exit(0);
}

Forked fork_for(const protocol::Plan& plan, const KeeperLinks& links) {
  const Sharing& sharing = links.sharing;
  unsigned long own = 0;
  if (links.features.backend == protocol::Backend::namespaces)
    own = CLONE_NEWNS | (sharing.processes ? 0 : CLONE_NEWPID) |
          (plan.network.is_closed && !sharing.network ? CLONE_NEWNET : 0);
  const int joined = (sharing.processes ? CLONE_NEWPID : 0) | (sharing.network ? CLONE_NEWNET : 0);
  if (joined != 0) return fork_into_namespaces_of(links.holder, joined, own);
  if (own != 0) return fork_into_namespaces(own);
  const pid_t child = fork();
  return {child, check(child, "start a process")};
}

Result<> prepare_backend(const protocol::Plan& plan, KeeperLinks& links, int bubblewrap_errors) {
  const protocol::BackendFeatures& features = links.features;
  const std::optional<std::string> id_outside = read_link(AT_FDCWD, "/proc/self");
  const bool awaits_own_proc = !id_outside && features.backend == protocol::Backend::namespaces;
  if (!awaits_own_proc) CORDON_TRY(leave_apparmor_profile(pin(AT_FDCWD, "/proc").get()));
  if (plan.undo.dry_run && features.backend != protocol::Backend::namespaces)
    return fail(codes::sandbox_unavailable, "a dry run needs the namespace backend");
  if (features.backend == protocol::Backend::bwrap || !protocol::is_native(features.backend))
    links.hosts_proc = pin(AT_FDCWD, "/proc").release();
  if (features.backend == protocol::Backend::bwrap) return exec_bubblewrap(plan, links, bubblewrap_errors);
  if (features.backend == protocol::Backend::landlock) links.writable_proc = pin(AT_FDCWD, "/proc").release();
  if (features.backend != protocol::Backend::namespaces) return {};
  if (plan.network.is_closed && !links.sharing.network) CORDON_TRY(raise_loopback());
  links.writable_proc = CORDON_TRY(build_mount_view(plan, features, links.overlays)).release();
  if (awaits_own_proc) CORDON_TRY(leave_apparmor_profile(links.writable_proc));
  if (!links.sharing.processes)
    spread_process_ids(links.writable_proc, base::parse_number<pid_t>(id_outside.value_or("")).value_or(0));
  return {};
}

}  // namespace

void keep(const protocol::Plan& plan, const KeeperLinks& links, const Result<>& setting) try {
  // A signal that reaches both the front and the keeper is taken to have reached the command too. That would
  // be wrong for `pkill cordon`.
  set_process_title("sandbox-keeper");
  const Result<> done = setting ? run(plan, links) : setting;
  std::ignore = base::write_all(links.channel, protocol::encode(protocol::Failed{done.error()}));
  _exit(protocol::exit_refused);
} catch (const std::bad_alloc&) {
  _exit(keeper_out_of_memory);
}

// Unwinding from here would have this child tidy up what belongs to the front.
void prepare_and_keep(const protocol::Plan& plan, KeeperLinks& links, const Result<>& forked,
                      int bubblewrap_errors) try {
  // A dry run's changes can be seen only from inside.
  if (plan.undo.dry_run) links.undo.root = journal::open_root().release();
  if (links.output >= 0) dup2(std::exchange(links.output, -1), STDOUT_FILENO);
  if (links.errors >= 0) dup2(std::exchange(links.errors, -1), STDERR_FILENO);
  std::vector<int> kept = links.descriptors();
  kept.push_back(bubblewrap_errors);
  close_leaked_descriptors(plan, std::move(kept));
  keep(plan, links, forked ? prepare_backend(plan, links, bubblewrap_errors) : forked);
} catch (const std::bad_alloc&) {
  _exit(keeper_out_of_memory);
}

Result<Keeper> start_keeper(const protocol::Plan& plan, KeeperLinks links, EarlyKeeper& early) {
  const protocol::Backend backend = links.features.backend;
  base::Pipe view = protocol::uses_mounts(backend) && plan.files.hides_any()
                        ? CORDON_TRY(base::make_socket_pair())
                        : base::Pipe{};
  links.view_channel = view.write.get();
  if (std::optional<Keeper> keeper = early.take(plan, links)) {
    keeper->view_channel = std::move(view.read);
    return *std::move(keeper);
  }
  base::Pipe channel = CORDON_TRY(base::make_socket_pair());
  links.channel = channel.write.get();
  base::Pipe bubblewrap_errors =
      backend == protocol::Backend::bwrap ? CORDON_TRY(base::make_pipe()) : base::Pipe{};
  const Forked forked = fork_for(plan, links);
  if (forked.child < 0) return std::unexpected(forked.ready.error());
  if (forked.child == 0) prepare_and_keep(plan, links, forked.ready, bubblewrap_errors.write.get());
  return Keeper{forked.child, std::move(channel.read), std::move(bubblewrap_errors.read),
                std::move(view.read)};
}

}  // namespace cordon::launcher
