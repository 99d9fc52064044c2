#include "execution/remote/linux/served_command.hpp"

#include <sys/ioctl.h>

#include <thread>

#include "base/result.hpp"
#include "execution/shell/native_shell.hpp"

namespace cordon::remote {
namespace {

void resize(int terminal, TerminalSize size) {
  const winsize wanted{.ws_row = size.rows, .ws_col = size.columns};
  ioctl(terminal, TIOCSWINSZ, &wanted);
}

}  // namespace

bool ServedCall::deliver(Frame frame) {
  if (frame.kind == Frame::Kind::stop) {
    frame.body.empty() ? void(stopping_.request_stop()) : abandon();
  } else if (frame.kind == Frame::Kind::answer) {
    const std::scoped_lock lock(mutex_);
    answer_ = decode<bool>(frame.body).value_or(false);
    answered_.notify_all();
  } else {
    return exchange_.deliver(std::move(frame));
  }
  return true;
}

void ServedCall::abandon() {
  exchange_.close();
  stopping_.request_stop();
}

bool ServedCall::ask(const WaitingCall& waiting, const std::stop_token& stop) {
  const auto take_answer = [&]() -> std::optional<bool> {
    std::unique_lock lock(mutex_);
    is_answer_owed_ = !answered_.wait(lock, stop, [&] { return answer_.has_value(); });
    return std::exchange(answer_, std::nullopt);
  };
  // A yes to a withdrawn question must not count for the next.
  if (is_answer_owed_ && !take_answer().has_value()) return false;
  if (!exchange_.stream(Frame::Kind::question, encode(waiting), stop)) return false;
  const std::optional<bool> answer = take_answer();
  if (!answer.has_value()) exchange_.send(Frame::Kind::stop);
  return answer.value_or(false);
}

/// `keyboard` is a terminal's, or else the pipe, which is closed at the end of the input.
void ServedCall::feed(base::Descriptor pipe, int keyboard, const std::stop_token& stop) {
  while (const std::optional<Frame> frame = exchange_.next(stop)) {
    if (frame->kind == Frame::Kind::resize) {
      resize(keyboard, decode<TerminalSize>(frame->body).value_or(TerminalSize()));
    } else if (frame->body.empty()) {
      return pipe.reset();
    } else {
      shell::feed(keyboard, frame->body, stop, /*patient=*/true);
    }
  }
}

Result<Outcome> ServedCall::run(Environment& environment, const Policy& policy, const SentCommand& sent) {
  Command command{.argv = sent.argv,
                  .directory = sent.directory,
                  .environment = sent.environment,
                  .timeout = sent.timeout,
                  .grace = sent.grace,
                  .stop = stopping_.get_token(),
                  .keep_running = sent.keep_running,
                  .place = sent.place};
  command.on_output = [this](Stream stream, std::string_view bytes) {
    exchange_.stream(stream == Stream::output ? Frame::Kind::output : Frame::Kind::error_output, bytes);
  };
  if (sent.wants_facts)
    command.on_facts = [this](const SandboxFacts& facts) {
      exchange_.stream(Frame::Kind::facts, encode(facts));
    };
  if (sent.can_ask)
    command.on_waiting = [this](const WaitingCall& call, const std::stop_token& stop) {
      return ask(call, stop);
    };

  std::optional<shell::Pty> pty;
  base::Pipe input;
  std::jthread screen;
  std::jthread feeder;
  if (sent.terminal) {
    pty = CORDON_TRY(shell::Pty::open());
    resize(pty->keyboard(), *sent.terminal);
    command.terminal = pty->path();
    screen = std::jthread([&](const std::stop_token& stop) {
      pty->relay([this](std::string_view bytes) { exchange_.stream(Frame::Kind::output, bytes); }, stop);
    });
  } else if (sent.has_input) {
    input = CORDON_TRY(base::make_pipe());
    command.input = input.read.get();
  }
  if (sent.has_input) {
    feeder = std::jthread([&, keyboard = pty ? pty->keyboard() : input.write.get()](
                              const std::stop_token& stop) { feed(std::move(input.write), keyboard, stop); });
  }
  return environment.run(policy, command);
}

}  // namespace cordon::remote
