#include "launcher/linux/supervise/start_keeper.hpp"

#include <sched.h>
#include <sys/socket.h>

#include "launcher/linux/confine/inherited.hpp"
#include "launcher/linux/confine/mount_view.hpp"
#include "launcher/linux/confine/namespaces.hpp"
#include "launcher/linux/confine/network.hpp"
#include "launcher/linux/confine/profile.hpp"
#include "launcher/linux/supervise/bubblewrap.hpp"

namespace cordon::launcher {
namespace {

bool needs_own_network(const protocol::Plan& plan) {
  return plan.close_network && plan.join_network == 0;
}

Forked fork_for(const protocol::Plan& plan, protocol::Backend backend) {
  if (backend == protocol::Backend::namespaces) {
    return fork_into_namespaces(CLONE_NEWNS | CLONE_NEWPID | (needs_own_network(plan) ? CLONE_NEWNET : 0));
  }
  const pid_t child = fork();
  return {child, check(child, "start a process")};
}

Result<> prepare_backend(const protocol::Plan& plan, const protocol::Host& host, const KeeperLinks& links,
                         int complaints) {
  if (host.backend == protocol::Backend::bwrap) return exec_bubblewrap(plan, links, complaints);
  if (host.backend != protocol::Backend::namespaces) return {};
  if (needs_own_network(plan)) CORDON_TRY(raise_loopback());
  return build_mount_view(plan, host);
}

}  // namespace

Result<base::Pipe> make_socket_pair() {
  std::array<int, 2> ends{};
  CORDON_TRY(check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair"));
  return base::Pipe{Descriptor(ends[0]), Descriptor(ends[1])};
}

Result<Keeper> start_keeper(const protocol::Plan& plan, protocol::Backend backend, const KeeperSetup& setup) {
  const protocol::Host host = CORDON_TRY(examine_host(plan, backend));
  base::Pipe channel = CORDON_TRY(make_socket_pair());
  base::Pipe complaints = backend == protocol::Backend::bwrap ? CORDON_TRY(base::make_pipe()) : base::Pipe{};

  const Forked forked = fork_for(plan, backend);
  if (forked.child < 0) return std::unexpected(forked.ready.error());
  if (forked.child > 0) return Keeper{forked.child, std::move(channel.read), std::move(complaints.read)};

  const KeeperLinks links{channel.write.get(), setup.courier, setup.signals, setup.processors};
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (setup.outputs.at(stream - 1) >= 0) dup2(setup.outputs.at(stream - 1), stream);
  }
  close_leaked_descriptors(plan, {links.channel, links.courier, complaints.write.get()});
  keep(plan, host, links,
       forked.ready ? prepare_backend(plan, host, links, complaints.write.get()) : forked.ready);
}

}  // namespace cordon::launcher
