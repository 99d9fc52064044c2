#pragma once

#include "calls/runner/state.hpp"

namespace cordon::runner {

/// The `Call::detail` of a command with `keep_running`.
inline constexpr std::string_view about_keeping =
    "What it leaves behind runs on with this access if you keep the grant, and is otherwise ended.";

/// Whether `now` allows all that a command with the policy `used` may do.
[[nodiscard]] bool covers(const Policy& now, Policy used);

/// The session's kept grants and the project's, as far as they are in force.
[[nodiscard]] std::vector<Widening> lasting_grants(const CallPolicy& call);

/// Gives one call's commands their place among the session's others.
class Placement {
 public:
  enum class Kind { foreground, job };

  /// `standing` is the call's policy before any escalation.
  Placement(const Runner::State& state, CallPolicy standing, Kind kind)
      : state_(state.shared_from_this()), standing_(std::move(standing)), kind_(kind) {}

  /// Sets the command's `place`, and gives the policy the session's private temp directory.
  [[nodiscard]] Result<> apply(const Call& shown, Command& command, Policy& policy);
  /// For when the command has ended. A session that was narrowed while it ran keeps nothing of it running.
  void check_kept(const std::optional<SessionPlace>& place, Outcome& outcome) const;
  /// Ends what the command has left running, and corrects its outcome.
  void end_kept(const std::optional<SessionPlace>& place, Outcome& outcome) const;

 private:
  [[nodiscard]] std::string directory_here() const;

  std::shared_ptr<const Runner::State> state_;
  CallPolicy standing_;
  Kind kind_;
  /// What the session allowed when the command started.
  Policy held_;
};

}  // namespace cordon::runner
