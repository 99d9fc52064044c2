#include "launcher/linux/supervise/space_holder.hpp"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "base/text.hpp"
#include "launcher/linux/confine/inherited.hpp"
#include "launcher/linux/confine/network.hpp"
#include "launcher/linux/supervise/own_process.hpp"
#include "launcher/linux/supervise/process_tree.hpp"
#include "launcher/protocol/linux/session_files.hpp"
#include "launcher/system/linux/namespaces.hpp"
#include "launcher/system/linux/signals.hpp"

namespace cordon::launcher {
namespace {

constexpr int wait_for_next_call_ms = 30'000;

/// A keeper's parent is outside, and it reaps for its own command. So any child here is a dead keeper's.
void* end_orphans(void* /*unused*/) {
  const SignalQueue signals;
  for (std::vector<Descriptor> keepers;;) {
    std::vector<pollfd> sources{{signals.descriptor(), POLLIN, 0}};
    for (const Descriptor& keeper : keepers) sources.push_back({keeper.get(), POLLIN, 0});
    if (signals.descriptor() < 0 || (poll(sources.data(), sources.size(), -1) < 0 && errno != EINTR))
      _exit(1);
    for (std::size_t at = keepers.size(); at > 0; --at) {
      if (sources[at].revents != 0) keepers.erase(keepers.begin() + static_cast<std::ptrdiff_t>(at - 1));
    }
    while (const std::optional<signalfd_siginfo> signal = signals.next()) {
      if (std::cmp_not_equal(signal->ssi_signo, SIGRTMIN)) continue;
      if (Descriptor keeper(syscall(SYS_pidfd_open, signal->ssi_pid, 0)); keeper)
        keepers.push_back(std::move(keeper));
    }
    kill_descendants();
  }
}

Result<> prepare_holder(int space, bool closes_network) {
  const std::optional<std::string> id_outside = read_link(AT_FDCWD, "/proc/self");
  CORDON_TRY(check(chdir("/"), "enter", "/"));
  CORDON_TRY(check(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "change mount flags"));
  CORDON_TRY(
      check(mount("proc", "/proc", "proc", MS_NODEV | MS_NOSUID | MS_NOEXEC, nullptr), "mount", "/proc"));
  if (closes_network) CORDON_TRY(raise_loopback());
  raise_descriptor_limit();
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, end_orphans, nullptr) != 0)
    return base::system_failure("start a thread");
  spread_process_ids(pin(AT_FDCWD, "/proc").get(),
                     base::parse_number<pid_t>(id_outside.value_or("")).value_or(0));
  return check(base::try_lock(space, protocol::space_locks::holder) ? 0 : -1, "lock the session's space");
}

/// It exits with the lock, so that no front joins a holder that is leaving.
[[noreturn]] void hold_until_unused(int space, int server) {
  using protocol::space_locks::fronts;
  release_launch_code();
  for (pollfd gone{server, POLLIN, 0}; base::wait_for_lock(space, fronts) && server >= 0;) {
    base::unlock(space, fronts);
    poll(&gone, 1, wait_for_next_call_ms);
    if (base::try_lock(space, fronts)) break;
  }
  _exit(0);
}

}  // namespace

void start_space_holder(int space, bool closes_network, int server) {
  Result<base::Pipe> ready = base::make_pipe();
  if (!ready) return;
  const Forked forked =
      fork_into_namespaces(CLONE_NEWNS | CLONE_NEWPID | (closes_network ? CLONE_NEWNET : 0));
  if (forked.child != 0) {
    ready->write.reset();
    if (forked.child > 0 && base::read_all(ready->read.get(), 1) != ".") waitpid(forked.child, nullptr, 0);
    return;
  }
  setsid();
  set_process_title("sandbox-session");
  close_leaked_descriptors({}, {space, server, ready->write.get()});
  for (int stream = 0; stream < 3; ++stream) close(stream);
  if (!forked.ready || !prepare_holder(space, closes_network)) _exit(1);
  std::ignore = base::write_all(ready->write.get(), ".");
  ready->write.reset();
  hold_until_unused(space, server);
}

Result<> announce_keeper() {
  // Signals of this kind queue up, each with its sender.
  return check(sigqueue(1, SIGRTMIN, {}), "join the session's other calls");
}

}  // namespace cordon::launcher
