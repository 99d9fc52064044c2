#include "frontends/acp/agent.hpp"

#include <thread>

#include "base/result.hpp"
#include "execution/shell/native_shell.hpp"

namespace cordon::acp {
namespace {

constexpr std::size_t max_unsent_bytes = std::size_t{256} << 20;

}  // namespace

Result<Outcome> Agent::run(const Runner& runner, Command command, CallOptions options) {
  base::Pipe input = CORDON_TRY(base::make_pipe());
  const std::jthread feeder([this, end = std::move(input.write)](const std::stop_token& ended) mutable {
    feed(end.get(), ended);
    end.reset();
  });
  command.input = input.read.get();
  command.stop = stopping_.get_token();
  const Result<CommandResult> result = runner.run(std::move(command), std::move(options));

  const std::scoped_lock lock(mutex_);
  ended_ = true;
  changed_.notify_all();
  if (unsent_bytes_ > max_unsent_bytes)
    return fail(codes::io_error, "the agent stopped reading, and was ended");
  return result ? Result<Outcome>(result->outcome) : std::unexpected(result.error());
}

void Agent::feed(int input, const std::stop_token& ended) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, ended, [this] { return !unsent_.empty() || dismissed_; }) && !unsent_.empty()) {
    const std::string line = std::move(unsent_.front());
    unsent_.pop_front();
    unsent_bytes_ -= line.size();
    lock.unlock();
    shell::feed(input, line, ended, /*patient=*/true);
    lock.lock();
  }
}

void Agent::send(std::string line) {
  const std::scoped_lock lock(mutex_);
  if (unsent_bytes_ > max_unsent_bytes) return;
  unsent_bytes_ += line.size();
  unsent_.push_back(std::move(line));
  if (unsent_bytes_ > max_unsent_bytes) stopping_.request_stop();
  changed_.notify_all();
}

void Agent::dismiss(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  dismissed_ = true;
  changed_.notify_all();
  if (!changed_.wait_for(lock, patience, [this] { return ended_; })) stopping_.request_stop();
}

}  // namespace cordon::acp
