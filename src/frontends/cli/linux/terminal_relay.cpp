#include "frontends/cli/terminal_relay.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/linux/descriptor_passing.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/approval/choices.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/linux/held_terminal.hpp"
#include "launcher/system/linux/signals.hpp"

// relay ── session leader ── cordon ── front ── keeper ── command
//
// The leader is there for job control: the kernel lets Ctrl-Z stop only a group whose parent is in its
// session. Each process is killed when the one before it dies.

namespace cordon::cli {
namespace {

using base::Descriptor;

/// Ends each message between cordon and the relay. An empty one withdraws the question.
constexpr char end_of_message = '\0';
/// In place of a typed line: the question cannot be asked here.
constexpr const char* not_here = "\x15";

/// Only one's own controlling terminal tells its session.
bool is_controlling_terminal(int descriptor) {
  return tcgetsid(descriptor) == getsid(0);
}

void send_message(int channel, std::string text) {
  text += end_of_message;
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t count = send(channel, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    rest.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

std::optional<std::string> take_message(std::string& received) {
  const std::size_t end = received.find(end_of_message);
  if (end == std::string::npos) return std::nullopt;
  std::string message = received.substr(0, end);
  received.erase(0, end + 1);
  return message;
}

/// What the leader tells the relay about cordon.
struct ChildNews {
  pid_t process = 0;
  /// CLD_EXITED and the like, or 0 for its start.
  int change = 0;
  int status = 0;
};

class Relay {
 public:
  Relay(int real, int inner, int questions, int news)
      : real_(real), inner_(inner), questions_(questions), news_(news), terminal_(real, inner) {}

  /// Returns cordon's wait status.
  int run() {
    for (hear_leader(); !wait_status_;) {
      terminal_.take();
      std::array<pollfd, 5> sources{{{real_, terminal_.real_events(), 0},
                                     {inner_, terminal_.inner_events(), 0},
                                     {questions_, POLLIN, 0},
                                     {news_, POLLIN, 0},
                                     {signals_.descriptor(), POLLIN, 0}}};
      const auto& [real, inner, questions, news, signals] = sources;
      if (poll(sources.data(), sources.size(), terminal_.deadline().milliseconds_left()) < 0) continue;
      if (real.revents != 0 && !terminal_.read_keys()) hang_up();
      if ((inner.revents & POLLOUT) != 0) terminal_.write_keys();
      if ((inner.revents & POLLIN) != 0) terminal_.pass_output();
      if (const std::optional<std::string> line = terminal_.take_answer()) answer(*line);
      if (questions.revents != 0) hear_cordon();
      if (signals.revents != 0) pass_signals();
      if (news.revents != 0) hear_leader();
    }
    terminal_.remove_question();
    while (terminal_.pass_output()) {
    }
    terminal_.release();
    return *wait_status_;
  }

 private:
  void hang_up() {
    real_ = -1;
    if (terminal_.has_question()) answer("\x03");
    kill(cordon_, SIGHUP);
  }

  void answer(std::string line) {
    if (is_terminal_shared(real_)) line = not_here;
    terminal_.remove_question();
    send_message(questions_, std::move(line));
  }

  void hear_cordon() {
    if (!base::read_some(questions_, received_)) questions_ = -1;
    while (std::optional<std::string> prompt = take_message(received_)) {
      const bool is_question = !prompt->empty();
      if (!is_question) {
        if (terminal_.has_question()) answer("\x03");
      } else if (real_ < 0 || is_terminal_shared(real_) || !terminal_.show_question(*std::move(prompt))) {
        answer(not_here);
      }
    }
  }

  void pass_signals() {
    while (const std::optional<signalfd_siginfo> signal = signals_.next()) {
      const auto number = static_cast<int>(signal->ssi_signo);
      if (number == SIGWINCH) {
        terminal_.copy_size();
      } else if (number == SIGCONT) {
        // The shell has had the terminal, and may not have left it as it found it.
        if (tcgetpgrp(real_) == getpgrp()) terminal_.release();
      } else if (number != SIGCHLD && number != SIGPIPE &&
                 signal->ssi_pid != static_cast<unsigned>(getpid())) {
        kill(cordon_, number);
      }
    }
  }

  void hear_leader() {
    ChildNews news;
    if (read(news_, &news, sizeof news) != sizeof news) news = {.change = CLD_EXITED, .status = exit_refused};
    cordon_ = news.process;
    if (news.change == CLD_STOPPED) return stop_too();
    if (news.change != 0 && news.change != CLD_CONTINUED)
      wait_status_ = news.change == CLD_EXITED ? W_EXITCODE(news.status, 0) : news.status;
  }

  void stop_too() {
    // The answer would go to the shell.
    if (!terminal_.has_question()) {
      constexpr int most_reads = 16;
      for (int reads = 0; reads < most_reads && terminal_.pass_output();) ++reads;
      terminal_.release();
      // Only the person may stop the whole job.
      if (terminal_.take_stop_key()) kill(0, SIGTSTP);
      launcher::stop_like_command(SIGTSTP, news_);
      terminal_.take();
    }
    kill(-cordon_, SIGCONT);
  }

  int real_;
  int inner_;
  int questions_;
  int news_;
  HeldTerminal terminal_;
  launcher::SignalQueue signals_;
  std::string received_;
  pid_t cordon_ = 0;
  std::optional<int> wait_status_;
};

/// In the child, which is killed when this process dies, gives 0.
Result<pid_t> fork_dependent() {
  const pid_t parent = getpid();
  const pid_t child = fork();
  CORDON_TRY(base::check(child, "start a process"));
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(exit_refused);
  return child;
}

/// It never reaps its child, so the id that the relay signals cannot go to another process.
[[noreturn]] void lead_session(pid_t child, int news) {
  for (ChildNews latest{child};;) {
    std::ignore = write(news, &latest, sizeof latest);
    const auto is_passing = [&] { return latest.change == CLD_STOPPED || latest.change == CLD_CONTINUED; };
    while (latest.change != 0 && !is_passing()) pause();
    siginfo_t change{};
    if (waitid(P_PID, child, &change, WEXITED | WSTOPPED | WCONTINUED | WNOWAIT) != 0) _exit(exit_refused);
    latest = {child, change.si_code, change.si_status};
    if (is_passing())
      waitid(P_PID, child, &change, (latest.change == CLD_STOPPED ? WSTOPPED : WCONTINUED) | WNOHANG);
  }
}

/// Returns in a process that is in the foreground of `terminal`.
Result<> enter_terminal(const Descriptor& terminal, int news) {
  for (int stream = 0; stream < 3; ++stream) {
    if (is_controlling_terminal(stream))
      CORDON_TRY(base::check(dup2(terminal.get(), stream), "use a new terminal"));
  }
  CORDON_TRY(base::check(setsid(), "start a session"));
  CORDON_TRY(base::check(ioctl(terminal.get(), TIOCSCTTY, 0), "use a new terminal"));
  if (const pid_t child = CORDON_TRY(fork_dependent())) lead_session(child, news);
  CORDON_TRY(base::check(setpgid(0, 0), "start a process group"));
  return base::check(tcsetpgrp(terminal.get(), getpid()), "use a new terminal");
}

Answer ask_through_relay(int channel, const approval::Choices& choices, const Escalation& escalation,
                         const std::stop_token& stop) {
  send_message(channel,
               base::concat("cordon: ", render_prompt(escalation, Display::wraps), choices.question()));
  // The relay replies exactly once, also to a question that is withdrawn.
  const std::stop_callback withdraw(stop, [&] { send_message(channel, ""); });
  std::string received;
  while (base::read_some(channel, received)) {
    if (const std::optional<std::string> line = take_message(received))
      return line == not_here ? Answer::pass : line == "\x03" ? Answer::cancel : choices.read(*line);
  }
  return Answer::unavailable;
}

}  // namespace

Result<Answerer> move_behind_relay(TerminalClaim claim, bool has_lasting_session) {
  const Descriptor real = std::move(claim.terminal);
  const Descriptor inner(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  const Descriptor terminal(
      inner && unlockpt(inner.get()) == 0 ? open(ptsname(inner.get()), O_RDWR | O_NOCTTY | O_CLOEXEC) : -1);
  termios modes{};
  if (!terminal || tcgetattr(real.get(), &modes) != 0 || tcsetattr(terminal.get(), TCSANOW, &modes) != 0)
    return base::system_failure("make a terminal for the command, which --ask needs");
  HeldTerminal(real.get(), inner.get()).copy_size();
  base::Pipe questions = CORDON_TRY(base::make_socket_pair());
  base::Pipe news = CORDON_TRY(base::make_pipe());

  const launcher::SignalState signals = launcher::SignalState::take_over();
  const Result<pid_t> child = fork_dependent();
  if (child && *child > 0) {
    questions.write.reset();
    news.write.reset();
    const int status = Relay(real.get(), inner.get(), questions.read.get(), news.read.get()).run();
    _exit(launcher::pass_on({.wait_status = status}));
  }
  const Result<> entered =
      child ? enter_terminal(terminal, news.write.get()) : std::unexpected(child.error());
  signals.restore();
  CORDON_TRY(Result<>(entered));
  return [channel = std::make_shared<Descriptor>(std::move(questions.write)), has_lasting_session](
             const Escalation& escalation, const std::stop_token& stop) {
    return ask_through_relay(channel->get(), approval::Choices::for_request(escalation, has_lasting_session),
                             escalation, stop);
  };
}

}  // namespace cordon::cli
