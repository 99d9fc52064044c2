#include <condition_variable>
#include <system_error>
#include <thread>

#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/shell.hpp"
#include "execution/environment/environment.hpp"
#include "execution/shell/native_shell.hpp"
#include "execution/shell/output_buffer.hpp"

namespace cordon {

using Clock = std::chrono::steady_clock;

namespace {

std::unexpected<Error> no_thread(const std::system_error& error) {
  return fail(codes::spawn_failed, base::concat("cannot start a thread: ", error.what()));
}

}  // namespace

struct Job::State {
  State(Policy policy, const OutputLimits& limits, const std::shared_ptr<shell::SpillDirectory>& spills)
      : policy(std::move(policy)), output(limits, spills), error(limits, spills) {}

  void record(Stream stream, std::string_view bytes) {
    const std::scoped_lock lock(mutex);
    (stream == Stream::output ? output : error).append(bytes);
    last_output = Clock::now();
    changed.notify_all();
  }

  Result<Outcome> run_to_end(Environment& environment, Command command) try {
    command.stop = stopping.get_token();
    command.on_output = [this](Stream stream, std::string_view bytes) { record(stream, bytes); };
    command.on_facts = [this](const SandboxFacts& latest) {
      const std::scoped_lock lock(mutex);
      facts = latest;
      changed.notify_all();
    };
    std::jthread screen;
    if (pty) {
      command.terminal = pty->path();
      screen = std::jthread([this](const std::stop_token& stop) {
        pty->relay([this](std::string_view bytes) { record(Stream::output, bytes); }, stop);
      });
    }
    return environment.run(policy, command);
  } catch (const std::system_error& error) {
    return no_thread(error);
  } catch (const std::bad_alloc& error) {
    return std::unexpected(base::error_of(error));
  }

  void finish(Result<Outcome> result) {
    // This also releases anyone who is still typing.
    stopping.request_stop();
    const std::scoped_lock lock(keyboard, mutex);
    pty.reset();
    output.close();
    error.close();
    if (result) facts = result->sandbox;
    end = std::move(result);
    changed.notify_all();
  }

  const Policy policy;
  std::function<void(Outcome&)> end_kept;
  std::stop_source stopping;
  /// Guards `pty`, once the job has started.
  std::mutex keyboard;
  std::optional<shell::Pty> pty;

  std::mutex mutex;
  std::condition_variable_any changed;
  shell::OutputBuffer output;
  shell::OutputBuffer error;
  Clock::time_point last_output;
  /// Absent until the command has started.
  std::optional<SandboxFacts> facts;
  std::optional<Result<Outcome>> end;

  std::jthread thread;
};

Result<std::shared_ptr<Job>> ShellExecutor::start(const Policy& policy, Command command, JobOptions options) {
  std::shared_ptr<Job> job(new Job(std::make_unique<Job::State>(policy, settings_.output, spills_)));
  Job::State& state = *job->state_;
  state.end_kept = std::move(options.end_kept);
  const Result<> ready = [&]() -> Result<> {
    CORDON_TRY(check_can_serve(policy));
    if (options.terminal) state.pty = CORDON_TRY(shell::Pty::open());
    return {};
  }();
  const auto conclude = [&state, on_end = std::move(options.on_end),
                         settle = std::move(options.settle)](Result<Outcome> result) {
    if (settle && result) settle(*result);
    if (on_end) on_end(result);
    state.finish(std::move(result));
  };
  try {
    state.thread =
        std::jthread([&state, environment = environment_, ready, command = std::move(command), conclude] {
          conclude(ready ? state.run_to_end(*environment, command) : std::unexpected(ready.error()));
        });
  } catch (const std::system_error& error) {
    conclude(no_thread(error));
  }

  std::unique_lock lock(state.mutex);
  state.changed.wait(lock, [&] { return state.facts || state.end; });
  if (!state.facts) return std::unexpected(state.end->error());
  return job;
}

Job::Job(std::unique_ptr<State> state) : state_(std::move(state)) {}

Job::~Job() {
  request_stop();
}

const Policy& Job::policy() const {
  return state_->policy;
}

std::optional<Result<Outcome>> Job::end() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->end;
}

void Job::wait(const JobWait& until) const {
  State& state = *state_;
  const Clock::time_point start = Clock::now();
  std::unique_lock lock(state.mutex);
  while (!state.end && !until.stop.stop_requested()) {
    const std::string_view output = state.output.untaken();
    const std::string_view error = state.error.untaken();
    if (!until.text.empty() && (output.contains(until.text) || error.contains(until.text))) return;
    Clock::time_point deadline = start + until.timeout;
    if (until.quiet.count() > 0 && !(output.empty() && error.empty()))
      deadline = std::min(deadline, std::max(start, state.last_output) + until.quiet);
    if (Clock::now() >= deadline) return;
    state.changed.wait_until(lock, until.stop, deadline, [&, seen = state.last_output] {
      return state.end || state.last_output != seen;
    });
  }
}

JobReport Job::take_report() {
  const std::scoped_lock lock(state_->mutex);
  return {state_->end, *state_->facts, state_->output.take(), state_->error.take()};
}

Result<> Job::type(std::string_view text, const std::stop_token& stop) {
  const std::scoped_lock lock(state_->keyboard);
  if (!state_->pty || state_->stopping.stop_requested())
    return fail(codes::terminal_closed, "the terminal has ended and takes no input");
  std::stop_source either;
  const auto give_up = [&either] { either.request_stop(); };
  const std::stop_callback on_cancel(stop, give_up);
  const std::stop_callback on_end(state_->stopping.get_token(), give_up);
  const std::size_t written =
      shell::feed(state_->pty->keyboard(), text, either.get_token(), /*patient=*/false);
  if (written == text.size()) return {};
  return fail(codes::io_error,
              base::concat("the terminal stopped taking input after ", std::to_string(written), " of ",
                           std::to_string(text.size()), " bytes"));
}

void Job::request_stop() {
  state_->stopping.request_stop();
}

void Job::stop() {
  request_stop();
  std::unique_lock lock(state_->mutex);
  state_->changed.wait(lock, [this] { return state_->end.has_value(); });
  if (state_->end_kept && *state_->end) state_->end_kept(**state_->end);
}

}  // namespace cordon
