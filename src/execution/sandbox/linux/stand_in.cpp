#include "execution/sandbox/stand_in.hpp"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/timerfd.h>

#include <cstdint>

#include "base/linux/processors.hpp"
#include "execution/sandbox/posix/started_launcher.hpp"
#include "launcher/system/linux/namespaces.hpp"
#include "launcher/system/linux/settling.hpp"
#include "launcher/system/linux/signals.hpp"

namespace cordon::sandbox {
namespace {

/// The stack and the heap that planning will use, in two calls rather than a page fault for each page.
void claim_memory() {
  constexpr std::size_t stack_bytes = 56 << 10;
  constexpr std::size_t heap_bytes = 88 << 10;
  const auto claim = [page = getauxval(AT_PAGESZ)](char* start, std::size_t size) {
    madvise(start - reinterpret_cast<std::uintptr_t>(start) % page, size, MADV_POPULATE_WRITE);
  };
  claim(static_cast<char*>(__builtin_frame_address(0)) - stack_bytes, stack_bytes);
  claim(std::make_unique_for_overwrite<char[]>(heap_bytes).get(), heap_bytes);
}

Result<std::shared_ptr<StartedLauncher>> spawn_in_foreground(std::vector<std::string> argv,
                                                             StartedLauncher::Wiring wiring) {
  launcher::fill_standard_descriptors();
  wiring.takes_request = true;
  return StartedLauncher::spawn({.argv = std::move(argv), .is_foreground = true}, wiring);
}

/// `parent` becomes readable when the command is to end, or is -1.
Result<protocol::Status> follow_in_foreground(const std::shared_ptr<StartedLauncher>& started,
                                              const protocol::Plan& plan, const LauncherHooks& hooks,
                                              int parent) {
  const launcher::SignalQueue signals;
  CORDON_TRY(base::check(signals.descriptor(), "receive signals"));
  // If it has gone, the follower says how.
  std::ignore = started->send_request(plan, "");
  LauncherFollower follower(started, hooks, tidies_up(plan));
  const base::Descriptor settling(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
  const itimerspec once{.it_value = {.tv_nsec = launcher::settling_ms * 1'000'000}};
  timerfd_settime(settling.get(), 0, &once, nullptr);
  enum : std::size_t { signalled, orphaned, settled };
  std::array<pollfd, 3> others{{{-1, POLLIN, 0}, {parent, POLLIN, 0}, {settling.get(), POLLIN, 0}}};
  const auto happened = [&](std::size_t once_only) {
    return others.at(once_only).revents != 0 && std::exchange(others.at(once_only).fd, -1) >= 0;
  };
  while (follower.attend(others)) {
    // Signals stay queued until there is a command.
    if (follower.has_started()) others[signalled].fd = signals.descriptor();
    while (const std::optional<signalfd_siginfo> signal =
               others[signalled].revents != 0 ? signals.next() : std::nullopt) {
      if (launcher::is_for_the_command(*signal))
        started->instruct(protocol::Signal{static_cast<int>(signal->ssi_signo)});
    }
    if (happened(orphaned)) started->process.signal(SIGKILL);
    if (happened(settled)) launcher::release_launch_code();
    if (const int stop = follower.take_stop()) launcher::stop_like_command(stop, started->reports.get());
  }
  const bool has_started = follower.has_started();
  Result<protocol::Status> status = follower.finish(plan.host.launcher);
  // The launcher may not have got that far.
  launcher::reclaim_terminal();
  // What came after the command's end is not ours to die of.
  while (has_started && signals.next()) {
  }
  return status;
}

}  // namespace

void StandIn::start_ahead(const std::string& launcher, bool captures, bool expects_namespaces) {
  std::vector<std::string> argv{launcher};
  if (expects_namespaces) argv.emplace_back(launcher::early_flag);
  waiting_ = spawn_in_foreground(std::move(argv), {captures, captures}).value_or(nullptr);
  if (waiting_) base::move_off_processor(waiting_->process.id(), sched_getcpu());
  claim_memory();
}

Result<protocol::Status> StandIn::run(protocol::Plan& plan, const LauncherHooks& hooks) {
  const StartedLauncher::Wiring wiring{.captures_output = static_cast<bool>(hooks.on_output),
                                       .captures_errors = static_cast<bool>(hooks.on_error),
                                       .credentials = plan.network.credentials_descriptor};
  std::shared_ptr<StartedLauncher> started = std::move(waiting_);
  if (!started || wiring.captures_output != static_cast<bool>(started->output) ||
      wiring.captures_errors != static_cast<bool>(started->errors) || wiring.credentials >= 0 ||
      started->process.has_ended())
    started = CORDON_TRY(
        spawn_in_foreground({launcher_alias.empty() ? plan.host.launcher : launcher_alias}, wiring));
  const base::Descriptor parent = dies_with_parent ? CORDON_TRY(launcher::open_parent()) : base::Descriptor();

  const launcher::SignalState callers = launcher::SignalState::take_over();
  plan.host.stands_in = true;
  plan.host.process = getpid();
  plan.host.blocked_signals = callers.blocked;
  started->numbers.add_to(plan);
  wait_for_launcher();
  running_ = std::move(started);
  try {
    Result<protocol::Status> status = follow_in_foreground(running_, plan, hooks, parent.get());
    callers.restore();
    return status;
  } catch (...) {
    running_->hang_up();
    wait_for_launcher();
    callers.restore();
    throw;
  }
}

void StandIn::wait_for_launcher() {
  if (running_) running_->process.wait();
  running_.reset();
}

int StandIn::pass_on(const protocol::Ending& ending) {
  return launcher::pass_on(ending);
}

}  // namespace cordon::sandbox
