#include "launcher/linux/supervise/front.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/text.hpp"
#include "launcher/linux/supervise/keeper.hpp"
#include "launcher/linux/supervise/process_tree.hpp"
#include "launcher/posix/deadline.hpp"

namespace cordon::launcher {
namespace {

/// Before Landlock could scope signals, a command can stop its keeper. This much later, the front steps in.
constexpr std::int64_t backstop_ms = 2000;

bool is_readable(int descriptor) {
  pollfd source{descriptor, POLLIN, 0};
  return poll(&source, 1, 0) > 0;
}

class Front {
 public:
  Front(const protocol::Plan& plan, Keeper keeper, const FrontInputs& inputs)
      : plan_(plan),
        keeper_(std::move(keeper)),
        inputs_(inputs),
        deadline_(Deadline::in(plan.setup_timeout_ms)) {}

  Attempt run(const std::vector<pid_t>& other_children) {
    wait_for_news();
    // From here on the keeper cannot announce a start, so it will not make one.
    shutdown(keeper_.channel.get(), SHUT_RD);
    while (read_channel()) {
    }
    if (!has_ended_ && !attempt_.failure) kill(keeper_.process, SIGKILL);
    waitpid(keeper_.process, nullptr, 0);
    kill_descendants(other_children);
    for (const CapturedStream& stream : inputs_.captured) {
      while (is_readable(stream.descriptor) && read_captured(stream)) {
      }
    }
    if (!has_ended_ && !attempt_.failure) explain_silence();
    // What came after the command's end is not ours to die of.
    while (attempt_.may_have_run && signals_.next()) {
    }
    return attempt_;
  }

 private:
  void wait_for_news() {
    enum : std::size_t { channel, signals, parent, cancel, first_captured };
    std::vector<pollfd> sources{{keeper_.channel.get(), POLLIN, 0},
                                {-1, POLLIN, 0},
                                {inputs_.parent, POLLIN, 0},
                                {static_cast<int>(plan_.cancel_descriptor), POLLIN, 0}};
    for (const CapturedStream& stream : inputs_.captured) sources.push_back({stream.descriptor, POLLIN, 0});

    while (!has_ended_ && !attempt_.failure) {
      // Signals stay queued until there is a command, in case another backend has to start it.
      if (attempt_.may_have_run) sources[signals].fd = signals_.descriptor();
      const int ready =
          poll(sources.data(), sources.size(), std::min(deadline_, settling_).milliseconds_left());
      if (ready < 0 && errno == EINTR) continue;
      out_of_time_ = ready == 0 && deadline_.has_passed();
      if (ready < 0 || out_of_time_) return;
      if (settling_.has_passed()) {
        settling_ = {};
        inputs_.processors.restore();
        release_launch_code();
      }
      if (sources[parent].revents != 0) {
        attempt_.may_have_run = true;
        return;
      }
      if (sources[signals].revents != 0) forward_signals();
      if (sources[cancel].revents != 0) {
        sources[cancel].fd = -1;
        ask(cancel_request);
        if (attempt_.may_have_run) deadline_ = Deadline::in(plan_.grace_ms + backstop_ms);
      }
      for (std::size_t i = first_captured; i < sources.size(); ++i) {
        if (sources[i].revents != 0 && !read_captured(inputs_.captured[i - first_captured]))
          sources[i].fd = -1;
      }
      if (sources[channel].revents != 0 && !read_channel()) return;
      if (stop_signal_ != 0) stop_like_command(std::exchange(stop_signal_, 0), keeper_.channel.get());
    }
  }

  void ask(char request) const { send(keeper_.channel.get(), &request, 1, MSG_NOSIGNAL | MSG_DONTWAIT); }

  void forward_signals() const {
    while (const std::optional<signalfd_siginfo> signal = signals_.next()) {
      const bool is_our_own =
          signal->ssi_signo == SIGCHLD || signal->ssi_pid == static_cast<unsigned>(getpid()) ||
          (signal->ssi_signo == SIGCONT && signal->ssi_code > 0 && signal->ssi_code != SI_KERNEL);
      if (!is_our_own) ask(static_cast<char>(signal->ssi_signo));
    }
  }

  static bool read_captured(const CapturedStream& stream) {
    std::string bytes;
    if (!base::read_some(stream.descriptor, bytes)) return false;
    stream.consume(bytes);
    return true;
  }

  bool read_channel() {
    if (!base::read_some(keeper_.channel.get(), unread_)) return false;
    while (const std::optional<protocol::Record> record = protocol::take_record(unread_)) handle(*record);
    return true;
  }

  void handle(const protocol::Record& record) {
    const std::string& type = record[0];
    if (type == "stopped" && record.size() == 2) {
      stop_signal_ = base::parse_number<int>(record[1]).value_or(0);
    } else if (type == "continued") {
      stop_signal_ = 0;
    } else if (type == "failed" && record.size() == 3) {
      // The keeper fails only before exec.
      attempt_ = {.may_have_run = false, .failure = Error{record[1], record[2]}};
    } else {
      if (type == "started") {
        attempt_.may_have_run = true;
        deadline_ =
            plan_.timeout_ms > 0 ? Deadline::in(plan_.timeout_ms + plan_.grace_ms + backstop_ms) : Deadline();
      } else if (type == "ended") {
        has_ended_ = true;
        stop_signal_ = 0;
      }
      inputs_.on_record(record);
    }
  }

  void explain_silence() {
    if (attempt_.may_have_run && out_of_time_) {
      const bool cancelled =
          plan_.cancel_descriptor >= 0 && is_readable(static_cast<int>(plan_.cancel_descriptor));
      inputs_.on_record(
          protocol::ended_record({.wait_status = SIGKILL, .timed_out = !cancelled, .cancelled = cancelled}));
      return;
    }
    std::string why;
    if (attempt_.may_have_run) {
      why = "the sandbox's keeper was killed, so the command was ended; it may have run in part";
    } else if (out_of_time_) {
      why = base::concat("it was not ready after ", std::to_string(plan_.setup_timeout_ms), " ms");
    } else if (keeper_.bubblewrap_errors && is_readable(keeper_.bubblewrap_errors.get()) &&
               base::read_some(keeper_.bubblewrap_errors.get(), why)) {
      why = base::inert(why.substr(0, why.find('\n')));
    } else {
      why = "it ended without a word";
    }
    attempt_.failure = Error{std::string(codes::sandbox_unavailable), why};
  }

  const protocol::Plan& plan_;
  Keeper keeper_;
  const FrontInputs& inputs_;
  SignalQueue signals_;
  Deadline deadline_;
  Deadline settling_ = Deadline::in(settling_ms);
  std::string unread_;
  int stop_signal_ = 0;
  bool has_ended_ = false;
  bool out_of_time_ = false;
  Attempt attempt_;
};

}  // namespace

Attempt follow_keeper(const protocol::Plan& plan, Keeper keeper, const FrontInputs& inputs,
                      const std::vector<pid_t>& other_children) {
  return Front(plan, std::move(keeper), inputs).run(other_children);
}

}  // namespace cordon::launcher
