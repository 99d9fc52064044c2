#include "launcher/portable/front.hpp"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/portable/process_tree.hpp"
#include "launcher/posix/supervision.hpp"

namespace cordon::launcher {
namespace {

/// Only the end of a child is announced; that of the caller or of a grandchild has to be looked for.
constexpr std::int64_t parent_check_ms = 100;
constexpr std::int64_t tree_check_ms = 5;
/// Something that has escaped the process tree may never stop writing.
constexpr int max_final_reads = 256;

bool drain_once(const CapturedStream& stream) {
  pollfd source{stream.descriptor, POLLIN, 0};
  std::string bytes;
  if (poll(&source, 1, 0) <= 0 || !base::read_some(stream.descriptor, bytes)) return false;
  stream.consume(bytes);
  return true;
}

class Front {
 public:
  Front(const protocol::Plan& plan, pid_t command, const FrontInputs& inputs)
      : plan_(plan), command_(command), inputs_(inputs), tree_(command) {}

  protocol::Ending run() {
    std::vector<pollfd> sources{{plan_.host.instruction_descriptor, POLLIN, 0},
                                {inputs_.signals.descriptor(), POLLIN, 0}};
    for (const CapturedStream& stream : inputs_.captured) sources.push_back({stream.descriptor, POLLIN, 0});
    for (reap(); !schedule_.is_over() && (is_alive_ || !tree_.has_gone()); reap()) {
      if (schedule_.deadline().has_passed()) {
        schedule_.advance();
        continue;
      }
      const int ready = poll(sources.data(), sources.size(),
                             std::min(schedule_.deadline(), next_check()).milliseconds_left());
      if (ready > 0 && sources[0].revents != 0 && !read_host(sources[0].fd)) sources[0].fd = -1;
      if (inputs_.parent != 0 && getppid() != inputs_.parent) schedule_.cancel(0);
      for (const char number : inputs_.signals.take()) forward(number);
      for (const CapturedStream& stream : inputs_.captured) drain_once(stream);
    }
    tree_.send(SIGKILL);
    if (is_alive_) waitpid(command_, &ending_.wait_status, 0);
    for (const CapturedStream& stream : inputs_.captured) {
      for (int reads = 0; reads < max_final_reads && drain_once(stream); ++reads) {
      }
    }
    return ending_;
  }

 private:
  [[nodiscard]] Deadline next_check() const {
    if (!is_alive_) return Deadline::in(tree_check_ms);
    return inputs_.parent != 0 ? Deadline::in(parent_check_ms) : Deadline();
  }

  bool read_host(int descriptor) {
    const bool is_open = from_host_.read_from(descriptor);
    while (const std::optional<protocol::Instruction> instruction = from_host_.next()) {
      if (std::holds_alternative<protocol::Cancel>(*instruction)) schedule_.cancel(plan_.lifetime.grace_ms);
    }
    if (!is_open) schedule_.cancel(plan_.lifetime.grace_ms);
    return is_open;
  }

  void reap() {
    int status = 0;
    if (!is_alive_ || waitpid(command_, &status, WNOHANG | WUNTRACED) != command_) return;
    if (WIFSTOPPED(status)) {
      if (schedule_.is_running()) mirror_stop(WSTOPSIG(status));
      return;
    }
    is_alive_ = false;
    ending_.wait_status = status;
    schedule_.command_ended();
  }

  /// What a terminal sends goes to the whole group, as it would have without us.
  void forward(int number) const {
    if (!is_alive_ || number == SIGCHLD || number == SIGPIPE) return;
    const bool is_personal = number == SIGTERM || number == SIGUSR1 || number == SIGUSR2 || number == SIGALRM;
    kill(is_personal ? command_ : -command_, number);
  }

  void mirror_stop(int number) const {
    Terminal& terminal = inputs_.terminal;
    const bool wants_terminal = terminal && (number == SIGTTIN || number == SIGTTOU);
    if (!wants_terminal || !terminal.lend()) {
      const bool had_terminal = terminal.take_back();
      // Whoever sent it will continue the command, and we would not hear of that.
      if (number == SIGSTOP && !had_terminal) return;
      const bool has_shell = stop_until_continued(had_terminal || wants_terminal);
      if (had_terminal) terminal.lend();
      // As the system treats a stopped group that nobody can bring to the foreground.
      if (wants_terminal && !has_shell) kill(-command_, SIGHUP);
    }
    kill(-command_, SIGCONT);
  }

  const protocol::Plan& plan_;
  pid_t command_;
  const FrontInputs& inputs_;
  ProcessTree tree_;
  protocol::MessageReader<protocol::Instruction> from_host_;
  bool is_alive_ = true;
  protocol::Ending ending_{.wait_status = SIGKILL};
  TerminationSchedule schedule_{plan_, ending_, [this] { return tree_.send(SIGTERM); }};
};

}  // namespace

protocol::Ending supervise_command(const protocol::Plan& plan, pid_t command, const FrontInputs& inputs) {
  return Front(plan, command, inputs).run();
}

}  // namespace cordon::launcher
