#include "execution/remote/linux/remote_command.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>

#include "base/result.hpp"
#include "execution/remote/linux/replies.hpp"

namespace cordon::remote {
namespace {

using Time = std::chrono::steady_clock::time_point;

/// A terminal of the host's, which only passes bytes while this lives. The target's own echoes and edits.
class RawTerminal {
 public:
  RawTerminal() = default;
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal() {
    if (usual_) tcsetattr(descriptor(), TCSANOW, &*usual_);
  }

  Result<> open(const std::string& path) {
    descriptor_ = base::Descriptor(::open(path.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC));
    termios settings{};
    if (!descriptor_ || tcgetattr(descriptor(), &settings) != 0) return base::system_failure("open", path);
    usual_ = settings;
    cfmakeraw(&settings);
    return base::check(tcsetattr(descriptor(), TCSANOW, &settings), "set up", path);
  }

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

  [[nodiscard]] std::optional<TerminalSize> size() const {
    if (!descriptor_) return std::nullopt;
    winsize size{};
    ioctl(descriptor(), TIOCGWINSZ, &size);
    return TerminalSize{size.ws_row, size.ws_col};
  }

 private:
  base::Descriptor descriptor_;
  std::optional<termios> usual_;
};

void send_input(Exchange& call, int input, const RawTerminal& terminal, std::optional<TerminalSize> size,
                const base::Pipe& wake, const std::stop_token& stop) {
  // A library cannot take SIGWINCH for itself, so the size is looked at now and then.
  constexpr int resize_check_ms = 200;
  const std::stop_callback on_stop(stop, [&] { std::ignore = base::write_all(wake.write.get(), "x"); });
  for (;;) {
    std::array<pollfd, 2> awaited{{{input, POLLIN, 0}, {wake.read.get(), POLLIN, 0}}};
    poll(awaited.data(), awaited.size(), size ? resize_check_ms : -1);
    if (stop.stop_requested()) return;
    if (const std::optional<TerminalSize> now = terminal.size(); std::exchange(size, now) != now)
      call.stream(Frame::Kind::resize, encode(*now), stop);
    if (awaited[0].revents == 0) continue;
    std::string bytes;
    const bool has_more = base::read_some(input, bytes);
    if (!call.stream(Frame::Kind::input, bytes, stop) || !has_more) return;
  }
}

/// Takes the frames of one command up to its reply.
class CommandRelay {
 public:
  CommandRelay(Connection& connection, Exchange& call, const Policy& policy, const Command& command,
               int screen)
      : connection_(connection), call_(call), policy_(policy), command_(command), screen_(screen) {}

  Result<Outcome> run() {
    // A target that never ends a command must not hold the caller for ever. Waiting for a person takes none
    // of the timeout.
    const auto allowance = command_.grace + 4 * connection_.patience();
    Time deadline = Time::max();
    if (command_.timeout.count() > 0)
      deadline = std::chrono::steady_clock::now() + command_.timeout + allowance;
    bool is_stopping = false;
    const auto due = [&]() -> Time {
      if (is_stopping || deadline == Time::max()) return deadline;
      return is_asking_ ? std::chrono::steady_clock::now() + allowance : deadline + time_asking_.load();
    };
    for (std::stop_token stop = command_.stop;;) {
      if (stop.stop_requested()) {
        call_.send(Frame::Kind::stop);
        stop = {};
        is_stopping = true;
        deadline = std::chrono::steady_clock::now() + allowance;
      }
      const Time until = due();
      const std::optional<Frame> frame = call_.next(stop, until);
      if (!frame && stop.stop_requested()) continue;
      // A question has moved the deadline meanwhile.
      if (const Time now = std::chrono::steady_clock::now(); !frame && now >= until && now < due()) continue;
      if (!frame) return cut_short("it did not end the command in time");
      if (frame->kind == Frame::Kind::reply) return outcome_in(frame->body);
      if (!pass_on(*frame)) return cut_short(sent_nonsense);
    }
  }

 private:
  std::unexpected<Error> cut_short(std::string why) {
    Error error = connection_.give_up(std::move(why));
    error.message += "; the command may have run in part, and was not repeated";
    return std::unexpected(std::move(error));
  }

  bool complete(SandboxFacts& facts) const {
    facts.target = policy_.target;
    return facts.mode == policy_.mode;
  }

  Result<Outcome> outcome_in(std::string_view reply) {
    std::optional<Result<Outcome>> outcome = decode_vetted<Result<Outcome>>(reply);
    if (!outcome || (*outcome && !complete((*outcome)->sandbox))) return cut_short(sent_nonsense);
    return *std::move(outcome);
  }

  bool pass_on(const Frame& frame) {
    if (frame.kind == Frame::Kind::question) return ask(frame.body);
    if (frame.kind == Frame::Kind::stop) {
      asker_.request_stop();
    } else if (frame.kind == Frame::Kind::facts) {
      std::optional<SandboxFacts> facts = decode_vetted<SandboxFacts>(frame.body);
      if (!facts || !complete(*facts) || !command_.on_facts) return false;
      command_.on_facts(*facts);
    } else if (frame.kind != Frame::Kind::output && frame.kind != Frame::Kind::error_output) {
      return false;
    } else if (screen_ >= 0) {
      std::ignore = base::write_all(screen_, frame.body);
    } else if (command_.on_output) {
      command_.on_output(frame.kind == Frame::Kind::output ? Stream::output : Stream::error, frame.body);
    }
    return true;
  }

  bool ask(std::string_view question) {
    constexpr int max_questions = 1000;
    std::optional<WaitingCall> waiting = decode_vetted<WaitingCall>(question);
    if (!waiting || !command_.on_waiting || ++questions_ > max_questions || is_asking_.exchange(true))
      return false;
    asker_ = std::jthread([this, waiting = *std::move(waiting)](const std::stop_token& stop) {
      const Time asked = std::chrono::steady_clock::now();
      const bool allowed = is_allowed(waiting, stop);
      time_asking_ = time_asking_.load() + (std::chrono::steady_clock::now() - asked);
      is_asking_ = false;
      call_.send(Frame::Kind::answer, encode(allowed));
    });
    return true;
  }

  [[nodiscard]] bool is_allowed(const WaitingCall& waiting, const std::stop_token& stop) const try {
    return command_.on_waiting(waiting, stop);
  } catch (...) {
    return false;
  }

  Connection& connection_;
  Exchange& call_;
  const Policy& policy_;
  const Command& command_;
  const int screen_;
  int questions_ = 0;
  std::atomic<bool> is_asking_{false};
  std::atomic<Time::duration> time_asking_{Time::duration::zero()};
  std::jthread asker_;
};

}  // namespace

Result<Outcome> run_there(Connection& connection, const EnvironmentKey& key, const Policy& policy,
                          const Command& command) {
  RawTerminal terminal;
  if (!command.terminal.empty()) CORDON_TRY(terminal.open(command.terminal));
  const int input = command.terminal.empty() ? command.input : terminal.descriptor();
  const base::Pipe wake = input >= 0 ? CORDON_TRY(base::make_pipe()) : base::Pipe();
  const SentCommand sent{.argv = command.argv,
                         .directory = command.directory,
                         .environment = command.environment,
                         .timeout = command.timeout,
                         .grace = command.grace,
                         .has_input = input >= 0,
                         .terminal = terminal.size(),
                         .wants_facts = command.on_facts != nullptr,
                         .can_ask = command.on_waiting != nullptr,
                         .keep_running = command.keep_running,
                         .place = command.place};
  const std::unique_ptr<Connection::Call> call =
      CORDON_TRY(connection.open(encode(run_request, key, policy, sent)));
  try {
    std::jthread keyboard;
    if (input >= 0) {
      keyboard = std::jthread([&](const std::stop_token& stop) {
        send_input(*call, input, terminal, sent.terminal, wake, stop);
      });
    }
    return CommandRelay(connection, *call, policy, command, terminal.descriptor()).run();
  } catch (...) {
    // Nobody will take its output, which it would wait for.
    call->send(Frame::Kind::stop, encode(/*is_abandoned=*/true));
    throw;
  }
}

}  // namespace cordon::remote
