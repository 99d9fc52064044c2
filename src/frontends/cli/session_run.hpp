#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "frontends/cli/session_flags.hpp"

namespace cordon::cli {

/// The session's side of `cordon run`: which policy, who is asked, and what is logged.
class GovernedRun {
 public:
  using Execute = std::function<Result<Outcome>(const Policy&)>;

  /// `config` and `flags` must outlive the result.
  [[nodiscard]] static Result<GovernedRun> prepare(const Config& config, const PolicyFlags& flags,
                                                   const std::optional<std::string>& session_id);

  /// Gets approval if `fields` ask for more, then runs the call between its two log entries.
  [[nodiscard]] Result<Outcome> run(const Call& call, const EscalationFields& fields, const Execute& execute);

  /// After a failed, refused run at a terminal, offers one retry with what the refusals suggest. Returns the
  /// retry's result, if there was one.
  [[nodiscard]] Result<std::optional<Outcome>> offer_retry(const Call& call, const Outcome& first,
                                                           const Execute& execute);

 private:
  GovernedRun(const Config& config, const PolicyFlags& flags) : config_(&config), flags_(&flags) {}

  [[nodiscard]] Result<> refresh_policy();
  [[nodiscard]] Result<Outcome> logged(const Call& call, const Execute& execute) const;
  /// No value if there is nothing to offer or the person declines.
  [[nodiscard]] Result<std::optional<CallPolicy>> ask_to_retry(const Call& call, const Outcome& first);

  const Config* config_;
  const PolicyFlags* flags_;
  std::optional<Session> session_;
  CallPolicy policy_;
};

/// A program and its arguments, as the log and a prompt show them.
[[nodiscard]] Call describe_run(const std::vector<std::string>& argv, std::string directory);

}  // namespace cordon::cli
