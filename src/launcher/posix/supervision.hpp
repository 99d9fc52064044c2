#pragma once

#include <cstdlib>
#include <cstring>
#include <functional>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/error.hpp"
#include "launcher/posix/deadline.hpp"
#include "launcher/protocol/messages.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::launcher {

/// For a launcher that was started ahead of its call: waits for that, enters its directory, and returns its
/// plan. Otherwise the plan is in `arguments`.
[[nodiscard]] Result<protocol::Plan> receive_plan(std::span<const std::string> arguments);

/// As `Plan::environment.changes` has them.
inline void apply_environment(const std::vector<std::string>& changes) {
  for (const std::string& change : changes) {
    if (change.contains('=')) {
      // setenv would also keep a search tree of them.
      char* const entry = strdup(protocol::settle_change(change).c_str());
      if (entry == nullptr || putenv(entry) != 0) throw std::bad_alloc();
    } else {
      unsetenv(change.c_str());
    }
  }
}

/// A captured stream of the command's, which the front reads while it waits.
struct CapturedStream {
  int descriptor;
  std::function<void(std::string_view)> consume;
};

/// When a command and what it started are asked to end, and when they have had long enough.
class TerminationSchedule {
 public:
  /// `ask_to_end` sends TERM to them all, and returns how many there were.
  TerminationSchedule(const protocol::Plan& plan, protocol::Ending& ending, std::function<int()> ask_to_end)
      : grace_ms_(plan.lifetime.grace_ms), ending_(ending), ask_to_end_(std::move(ask_to_end)) {
    if (plan.lifetime.timeout_ms > 0) deadline_ = Deadline::in(plan.lifetime.timeout_ms);
  }

  [[nodiscard]] bool is_running() const { return phase_ == Phase::running; }
  [[nodiscard]] bool is_over() const { return phase_ == Phase::over; }
  [[nodiscard]] const Deadline& deadline() const { return deadline_; }

  void set_paused(bool is_paused) {
    if (is_running()) deadline_.set_paused(is_paused);
  }

  void command_ended() {
    if (is_running()) enter(Phase::lingering, linger_ms);
  }

  [[nodiscard]] bool is_lingering() const { return phase_ == Phase::lingering; }
  /// In place of `advance` then: what is left runs on until it is cancelled.
  void leave_running() {
    phase_ = Phase::left_running;
    deadline_ = {};
  }

  void cancel(std::int64_t grace_ms) {
    if (!is_running() && phase_ != Phase::left_running) return;
    ending_.cancelled = true;
    terminate(grace_ms);
  }

  void finish() { phase_ = Phase::over; }

  /// For when the deadline has passed.
  void advance() {
    if (is_running()) {
      ending_.timed_out = true;
      terminate(grace_ms_);
    } else if (is_lingering()) {
      ending_.leftovers = terminate(std::min(grace_ms_, leftover_grace_ms));
    } else {
      finish();
    }
  }

 private:
  enum class Phase { running, lingering, left_running, terminating, over };

  /// Time for helpers such as the `tee` in `>(tee log)` to finish by themselves.
  static constexpr std::int64_t linger_ms = 50;
  static constexpr std::int64_t leftover_grace_ms = 300;

  int terminate(std::int64_t grace_ms) {
    const int count = ask_to_end_();
    enter(Phase::terminating, count > 0 ? grace_ms : 0);
    return count;
  }

  void enter(Phase phase, std::int64_t milliseconds) {
    phase_ = phase;
    deadline_ = Deadline::in(milliseconds);
  }

  std::int64_t grace_ms_;
  protocol::Ending& ending_;
  std::function<int()> ask_to_end_;
  Phase phase_ = Phase::running;
  Deadline deadline_;
};

}  // namespace cordon::launcher
