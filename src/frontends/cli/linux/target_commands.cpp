// The two ends of `cordon run --in`.

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <thread>

#include "base/environment.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/remote/remote.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/foreground.hpp"

namespace cordon::cli {
namespace {

/// While it lives, a signal that would end cordon stops `token` instead. Threads that start later inherit
/// that.
class StopOnSignal {
 public:
  explicit StopOnSignal(base::Pipe wake) : wake_(std::move(wake)) {
    sigset_t ending;
    sigemptyset(&ending);
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
      struct sigaction action{};
      if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaddset(&ending, number);
    }
    signals_ = base::Descriptor(signalfd(-1, &ending, SFD_CLOEXEC));
    pthread_sigmask(SIG_BLOCK, signals_ ? &ending : nullptr, &usual_);
    waiter_ = std::jthread([this] { wait(); });
  }
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;
  ~StopOnSignal() {
    wake_.write.reset();
    waiter_.join();
    pthread_sigmask(SIG_SETMASK, &usual_, nullptr);
  }

  [[nodiscard]] std::stop_token token() const { return source_.get_token(); }
  void stop() { source_.request_stop(); }
  [[nodiscard]] int caught() const { return caught_; }

 private:
  void wait() {
    std::array<pollfd, 2> awaited{{{signals_.get(), POLLIN, 0}, {wake_.read.get(), POLLIN, 0}}};
    while (poll(awaited.data(), awaited.size(), -1) < 0) {
    }
    signalfd_siginfo info{};
    if (awaited[0].revents == 0 || read(signals_.get(), &info, sizeof info) < 0) return;
    caught_ = static_cast<int>(info.ssi_signo);
    source_.request_stop();
  }

  base::Pipe wake_;
  base::Descriptor signals_;
  sigset_t usual_{};
  std::stop_source source_;
  std::atomic<int> caught_{0};
  std::jthread waiter_;
};

/// Gives up if the reader stalls once `stop` is requested, since the writer is the one to end the command.
Result<> write_output(int descriptor, std::string_view bytes, const std::stop_token& stop) {
  constexpr int stall_ms = 200;
  while (!bytes.empty()) {
    pollfd room{descriptor, POLLOUT, 0};
    if (poll(&room, 1, stall_ms) <= 0) {
      if (stop.stop_requested()) return fail(codes::io_error, "nothing reads it");
      continue;
    }
    // A pipe that has room takes this much without blocking.
    const std::string_view part = bytes.substr(0, PIPE_BUF);
    CORDON_TRY(base::write_all(descriptor, part));
    bytes.remove_prefix(part.size());
  }
  return {};
}

bool has_whole_terminal() {
  return isatty(STDOUT_FILENO) != 0 && isatty(STDERR_FILENO) != 0 && tcgetpgrp(STDIN_FILENO) == getpgrp();
}

class TargetForeground final : public Environment {
 public:
  explicit TargetForeground(std::shared_ptr<Environment> there) : there_(std::move(there)) {}

  [[nodiscard]] std::string target() const override { return there_->target(); }
  [[nodiscard]] std::shared_ptr<Machine> machine() const override { return there_->machine(); }

  Result<Outcome> run(const Policy& policy, const Command& given) override {
    Command command = given;
    if (!command.on_output && !command.keep_running && has_whole_terminal()) {
      command.terminal = "/dev/tty";
      command.environment = CORDON_TRY(machine()->facts()).environment;
      base::set_variable(*command.environment, "TERM=" + base::variable("TERM").value_or("dumb"));
    } else if (isatty(STDIN_FILENO) == 0 || (!command.keep_running && tcgetpgrp(STDIN_FILENO) == getpgrp())) {
      command.input = STDIN_FILENO;
    }
    StopOnSignal signals(CORDON_TRY(base::make_pipe()));
    command.stop = signals.token();
    Result<> written;
    if (!command.on_output) {
      command.on_output = [&](Stream stream, std::string_view bytes) {
        if (!written) return;
        written = write_output(stream == Stream::output ? STDOUT_FILENO : STDERR_FILENO, bytes, command.stop);
        if (!written) signals.stop();
      };
    }
    Outcome outcome = CORDON_TRY(there_->run(policy, command));
    if (!written && signals.caught() == 0)
      return fail(codes::io_error,
                  "cannot pass on the command's output, so it was stopped: " + written.error().message);
    if (outcome.cancelled && outcome.signal && signals.caught() != 0) outcome.signal = signals.caught();
    return outcome;
  }

  Result<std::string> locate(const std::string& workspace, std::string_view path) override {
    return there_->locate(workspace, path);
  }
  FileOutcome access(const Policy& policy, const std::string& path, const FileOperation& operation) override {
    return there_->access(policy, path, operation);
  }
  Result<std::string> temp_directory() override { return there_->temp_directory(); }

 private:
  const std::shared_ptr<Environment> there_;
};

}  // namespace

Result<std::shared_ptr<Environment>> foreground_in(const std::string& target,
                                                   const ProviderSettings& settings) {
  return std::make_shared<TargetForeground>(CORDON_TRY(remote::environment_in(target, settings)));
}

Result<int> serve_target_main(Arguments arguments) {
  const int patience_ms = arguments.size() == 2 ? base::parse_number<int>(arguments[1]).value_or(0) : 0;
  if (patience_ms <= 0) return fail(codes::usage, "cordon starts this command itself, for --in");
  CORDON_TRY(remote::serve(arguments[0], std::chrono::milliseconds(patience_ms)));
  return 0;
}

}  // namespace cordon::cli
