#include "launcher/portable/watchdog.hpp"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tuple>

#include "base/files.hpp"
#include "base/result.hpp"
#include "launcher/portable/process_tree.hpp"
#include "launcher/portable/signals.hpp"
#include "launcher/posix/deadline.hpp"

namespace cordon::launcher {
namespace {

constexpr std::int64_t nudge_ms = 500;

void wait_for_death_of(pid_t front, int keep_alive, std::int64_t timeout_ms) {
  Deadline nudge = timeout_ms > 0 ? Deadline::in(timeout_ms + nudge_ms) : Deadline();
  for (pollfd held{keep_alive, POLLIN, 0}; poll(&held, 1, nudge.milliseconds_left()) <= 0;) {
    if (!nudge.has_passed()) continue;
    kill(front, SIGCONT);
    nudge = Deadline::in(nudge_ms);
  }
}

}  // namespace

Result<> Watchdog::start(pid_t group, const std::vector<std::string>& directories, std::int64_t timeout_ms) {
  base::Pipe keep_alive = CORDON_TRY(base::make_pipe());
  const pid_t front = getpid();
  CORDON_TRY(base::check(id_ = fork_quietly(), "start a process"));
  if (id_ > 0) {
    keep_alive_ = std::move(keep_alive.write);
    return {};
  }
  setsid();
  keep_alive.write.reset();
  wait_for_death_of(front, keep_alive.read.get(), timeout_ms);
  ProcessTree(group).send(SIGKILL);
  for (const std::string& directory : directories) std::ignore = base::remove_tree(directory);
  _exit(0);
}

Watchdog::~Watchdog() {
  if (id_ <= 0) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

}  // namespace cordon::launcher
