#pragma once

#include "execution/environment/environment.hpp"
#include "execution/sandbox/stand_in.hpp"

namespace cordon::cli {

/// Runs a command from this process, which stands in for it: the command gets its directory, variables and
/// stdin, and its output streams unless `on_output` is set. See `sandbox::StandIn`.
class ForegroundEnvironment final : public LocalEnvironment {
 public:
  /// `wants_verdict`: even where that takes reading stderr on its way through.
  ForegroundEnvironment(const ProviderSettings& settings, bool wants_verdict)
      : LocalEnvironment(settings), wants_verdict_(wants_verdict) {}

  /// Hides the time that the launcher takes to load. `captures`: the command will have `on_output`.
  void start_ahead(bool captures, bool has_session);
  Result<Outcome> run(const Policy& policy, const Command& command) override;

  /// Changes to the command's variables, as in `protocol::Plan::environment.changes`.
  std::vector<std::string> variables;

 private:
  Result<Outcome> run_apart(const Policy& policy, Command command);

  sandbox::StandIn stand_in_;
  bool wants_verdict_;
};

/// The same for a command in a target. A signal that would end this process ends the command first.
[[nodiscard]] Result<std::shared_ptr<Environment>> foreground_in(const std::string& target,
                                                                 const ProviderSettings& settings);

/// The status to exit with. If a signal ended the command, it ends this process too.
[[nodiscard]] int exit_like(const Outcome& outcome);

}  // namespace cordon::cli
