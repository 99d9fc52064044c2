#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <stop_token>
#include <string>

#include "cordon/runner.hpp"

namespace cordon::acp {

/// The confined agent's process. Thread-safe.
class Agent {
 public:
  /// Runs it to its end, with all that it started. Supplies `command.input` and `command.stop`.
  [[nodiscard]] Result<Outcome> run(const Runner& runner, Command command, CallOptions options);
  /// Never waits. An agent that leaves too much unread is ended.
  void send(std::string line);
  /// Closes its input after what was sent, and ends it unless it has ended within `patience`.
  void dismiss(std::chrono::milliseconds patience);

 private:
  void feed(int input, const std::stop_token& ended);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::string> unsent_;
  std::size_t unsent_bytes_ = 0;
  bool dismissed_ = false;
  bool ended_ = false;
  std::stop_source stopping_;
};

}  // namespace cordon::acp
