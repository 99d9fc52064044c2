#include "launcher/linux/supervise/keeper_loop.hpp"

#include <poll.h>
#include <sys/wait.h>

#include <map>

#include "base/linux/descriptor_passing.hpp"
#include "base/text.hpp"
#include "launcher/linux/confine/network.hpp"
#include "launcher/linux/supervise/keeper.hpp"
#include "launcher/linux/supervise/limits.hpp"
#include "launcher/linux/supervise/process_tree.hpp"
#include "launcher/linux/supervise/published_ports.hpp"
#include "launcher/posix/supervision.hpp"

namespace cordon::launcher {
namespace {

/// How long after we saw a signal the front's copy of it may arrive.
constexpr std::int64_t echo_ms = 1000;

int ask_descendants_to_end() {
  const std::vector<pid_t> tree = descendants();
  for (const pid_t process : tree) {
    kill(process, SIGTERM);
    kill(process, SIGCONT);
  }
  return static_cast<int>(tree.size());
}

class KeeperLoop {
 public:
  KeeperLoop(const protocol::Plan& plan, pid_t command, const KeeperInputs& inputs)
      : plan_(plan), command_(command), inputs_(inputs) {
    // Whatever came before the command existed did not reach it. An early SIGCONT had nothing to continue.
    while (const std::optional<signalfd_siginfo> signal = inputs_.signals.next()) {
      if (signal->ssi_signo == SIGCONT) seen_[SIGCONT] = Deadline::in(echo_ms);
    }
  }

  protocol::Ending run() {
    enum : std::size_t { calls, signals, front, proxy, memory, processes, first_port };
    for (reap(); !schedule_.is_over();) {
      std::vector<pollfd> sources{{-1, POLLIN, 0},
                                  {inputs_.signals.descriptor(), POLLIN, 0},
                                  {links_.channel, POLLIN, 0},
                                  {proxy_requests_, POLLIN, 0}};
      for (const pollfd& source : limits_.sources()) sources.push_back(source);
      base::append(sources, published_.sources());
      Deadline until = std::min({schedule_.deadline(), settling_, limits_.deadline(), published_.deadline()});
      if (watcher_ != nullptr) {
        sources[calls].fd = watcher_->calls.descriptor();
        until = std::min(until, watcher_->calls.deadline());
      }
      if (poll(sources.data(), sources.size(), until.milliseconds_left()) < 0) {
        if (errno == EINTR) continue;
        // The front ends the command, and reports that the sandbox failed.
        _exit(protocol::exit_refused);
      }
      const bool has_settled = settling_.has_passed();
      // The watch has to follow its callers from one processor to another.
      if (has_settled || (sources[calls].revents & POLLIN) != 0) finish_launch();
      if (watcher_ != nullptr) watcher_->calls.attend(sources[calls].revents);
      if (has_settled) {
        settling_ = {};
        release_launch_code();
      }
      if (sources[signals].revents != 0 || sources[front].revents != 0) note_signals();
      if (sources[front].revents != 0) read_front();
      if (sources[proxy].revents != 0) lend_sockets();
      published_.attend(std::span(sources).subspan(first_port));
      const bool is_due =
          sources[memory].revents != 0 || sources[processes].revents != 0 || limits_.deadline().has_passed();
      if (is_due && limits_.check(ending_)) schedule_.finish();
      if (schedule_.deadline().has_passed()) meet_deadline();
      // A parked call cannot handle the signal that asks its process to end.
      if (watcher_ != nullptr && !schedule_.is_running()) watcher_->questions.close();
    }
    kill_descendants();
    std::ignore = limits_.check_events(ending_);
    return ending_;
  }

 private:
  void finish_launch() {
    if (std::exchange(is_launched_, true)) return;
    links_.processors.restore();
    raise_descriptor_limit();
  }

  /// See `protocol/linux/proxy_handover.hpp`.
  void lend_sockets() {
    const std::optional<base::PassedDescriptors> asked = base::receive_descriptors(proxy_requests_);
    if (!asked) proxy_requests_ = -1;
    if (!asked || asked->descriptors.empty()) return;
    if (!inputs_.has_own_network && (watcher_ == nullptr || !watcher_->tcp.has_own_server(asked->number)))
      return;
    const Descriptor v4 = LoopbackAddress(LoopbackAddress::Kind::v4, 0).make_socket();
    const Descriptor v6 = LoopbackAddress(LoopbackAddress::Kind::v6, 0).make_socket();
    const int answers = asked->descriptors[0].get();
    std::ignore = v6 ? base::send_descriptors(answers, 0, {v4.get(), v6.get()})
                     : base::send_descriptors(answers, 0, {v4.get()});
  }

  void meet_deadline() {
    if (may_leave_running_ && schedule_.is_lingering()) return leave_running();
    schedule_.advance();
  }

  void leave_running() {
    if (!has_children()) return schedule_.finish();
    protocol::Ending ending = ending_;
    // /proc can miss a process that is changing parents.
    ending.kept = std::max(1, static_cast<int>(descendants().size()));
    schedule_.leave_running();
    inputs_.leave_running(ending);
    settling_ = Deadline::in(settling_ms);
  }

  void note_signals() {
    bool child_changed = false;
    while (const std::optional<signalfd_siginfo> signal = inputs_.signals.next()) {
      if (signal->ssi_signo == SIGCHLD) {
        child_changed = true;
      } else {
        seen_[static_cast<int>(signal->ssi_signo)] = Deadline::in(echo_ms);
      }
    }
    if (child_changed) reap();
  }

  void reap() {
    int status = 0;
    pid_t child = 0;
    while ((child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0) {
      if (child != command_) continue;
      if (WIFSTOPPED(status)) {
        inputs_.report(protocol::Stopped{WSTOPSIG(status)});
      } else if (WIFCONTINUED(status)) {
        inputs_.report(protocol::Stopped{});
      } else {
        ending_.wait_status = status;
        command_ = -1;
        schedule_.command_ended();
      }
    }
    if (child < 0 && errno != ECHILD) _exit(protocol::exit_refused);
    if (child < 0) schedule_.finish();
  }

  void read_front() {
    if (!from_front_.read_from(links_.channel)) schedule_.finish();
    // The kernel signals a group's newest members first, so by now we have our copy of any that the front
    // has.
    note_signals();
    while (const std::optional<protocol::Instruction> instruction = from_front_.next()) {
      if (const auto* signal = std::get_if<protocol::Signal>(&*instruction)) {
        pass_signal(signal->number);
      } else if (const auto* answer = std::get_if<protocol::Answer>(&*instruction)) {
        if (watcher_ != nullptr) watcher_->questions.deliver(*answer);
      } else if (std::holds_alternative<protocol::Widened>(*instruction)) {
        if (watcher_ != nullptr) watcher_->peers.leave();
      } else if (const auto* pause = std::get_if<protocol::Pause>(&*instruction)) {
        schedule_.set_paused(pause->is_paused);
      } else if (std::holds_alternative<protocol::Cancel>(*instruction)) {
        may_leave_running_ = false;
        // An interactive shell ignores TERM, and would sit out the grace period.
        if (schedule_.is_running() && isatty(STDIN_FILENO) != 0) kill(command_, SIGHUP);
        schedule_.cancel(plan_.lifetime.grace_ms);
      }
    }
  }

  /// A signal that we saw too went to the whole process group, from the terminal or from a caller.
  void pass_signal(int number) {
    const auto seen = seen_.extract(number);
    if (command_ < 0 || is_overtaken_stop(number)) return;
    if (seen.empty() || seen.mapped().has_passed()) {
      kill(command_, number);
    } else if (const pid_t group = getpgid(command_); group != getpgrp()) {
      kill(group == command_ ? -command_ : command_, number);
    }
  }

  /// A SIGCONT that the front has yet to pass on came after this stop, and may have discarded our copy of it.
  [[nodiscard]] bool is_overtaken_stop(int number) const {
    const auto resumed = seen_.find(SIGCONT);
    return (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) && resumed != seen_.end() &&
           !resumed->second.has_passed();
  }

  const protocol::Plan& plan_;
  pid_t command_;
  const KeeperInputs& inputs_;
  const KeeperLinks& links_ = inputs_.links;
  Watcher* const watcher_ = inputs_.watcher;
  bool may_leave_running_ = plan_.lifetime.keep_running;
  Limits limits_{plan_, links_.cgroup};
  PublishedPorts published_{plan_, links_.published, links_.space, links_.proxy_channel};
  int proxy_requests_ = links_.proxy_channel;
  bool is_launched_ = false;
  protocol::MessageReader<protocol::Instruction> from_front_;
  std::map<int, Deadline> seen_;
  Deadline settling_ = Deadline::in(settling_ms);
  protocol::Ending ending_{.wait_status = SIGKILL};
  TerminationSchedule schedule_{plan_, ending_, ask_descendants_to_end};
};

}  // namespace

protocol::Ending supervise_command(const protocol::Plan& plan, pid_t command, const KeeperInputs& inputs) {
  return KeeperLoop(plan, command, inputs).run();
}

}  // namespace cordon::launcher
