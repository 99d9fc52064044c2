#pragma once

#include "calls/runner/state.hpp"

namespace cordon::runner {

/// Whether `now` allows all that a command with the policy `used` may do.
[[nodiscard]] bool covers(const Policy& now, Policy used);

/// Gives one call's commands their place among the session's others.
class Placement {
 public:
  enum class Kind { foreground, job };

  /// `standing` is the call's policy before any escalation.
  Placement(const Runner::State& state, CallPolicy standing, Kind kind)
      : state_(state), standing_(std::move(standing)), kind_(kind) {}

  /// Sets the command's `place`, and gives the policy the session's private temp directory.
  [[nodiscard]] Result<> apply(const Call& shown, Command& command, Policy& policy) const;
  /// Ends what `command` has running if the session was narrowed before its record was there to be found.
  /// True if it did.
  [[nodiscard]] bool end_if_narrowed(const Command& command) const;

 private:
  const Runner::State& state_;
  CallPolicy standing_;
  Kind kind_;
};

}  // namespace cordon::runner
