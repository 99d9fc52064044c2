#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "cordon/confined_policy.hpp"
#include "cordon/outcome.hpp"

namespace cordon {

/// How to recognise, from exit status and stderr, that a runner failed before it started the command.
struct RunnerFailureRule {
  /// Empty: any non-zero exit.
  std::vector<int> allowed_exit_codes;
  /// Case-insensitive substrings of one line.
  std::vector<std::string> fatal_signatures;
  /// Whole lines, case-insensitive, that never count.
  std::vector<std::string> informational_lines;
};

/// Spawn `argv` with nothing else and the command is confined as stated here, or does not run.
struct ConfinedArgv {
  std::vector<std::string> argv;
  std::string backend;
  Enforcement enforcement = Enforcement::partial;
  std::vector<std::string> gaps;
  GuardReport guards;
  std::vector<std::string> denial_signatures;
  std::vector<RunnerFailureRule> runner_failure_rules;
};

struct ProviderSettings {
  /// The path of cordon-launch. Empty: $CORDON_LAUNCHER, else the one that came with this library or program.
  std::string launcher;
  /// Use this backend or none. Empty: the first usable one of this system's chain.
  std::string backend;
  /// An operator's own runner, which is given bubblewrap's flags and is never probed.
  std::vector<std::string> runner_command;
  std::vector<std::string> runner_failure_signatures;
  std::chrono::milliseconds probe_timeout{5000};
  /// The path of bubblewrap. Empty: the system's, else one on PATH that no command could have planted.
  std::string bwrap;
  /// For hosts that read only stderr: after a failed run the launcher prints the refusals that it observed,
  /// and `denial_signatures` matches those lines rather than the kernel's error texts.
  bool announce_refusals = false;
  /// For a long-lived host: `run_command` starts the next call's launcher in advance, and keeps it waiting.
  /// It has the host's umask, limits and identity as they were then. Ignored on Windows.
  bool keep_launcher_ready = false;
  /// For `Provider::confine` on Linux: descriptors above 2 that the command inherits too, if they are open.
  /// Anything but a pipe or a connected Unix stream or packet socket fails the launch, since it could lead
  /// out.
  std::vector<int> passed_descriptors;
};

struct BackendStatus {
  std::string name;
  bool usable = false;
  /// When unusable: why, and what to do about it.
  std::string reason;
  std::string fix;
  Enforcement enforcement = Enforcement::partial;
  std::vector<std::string> gaps;
  GuardReport guards;
  Evidence evidence = Evidence::standard_error;
  int landlock_abi = 0;
};

/// Wraps commands for this host. Holds no policy, probes each backend at most once, and is thread-safe.
class Provider {
 public:
  explicit Provider(ProviderSettings settings = {});
  Provider(const Provider&) = delete;
  Provider& operator=(const Provider&) = delete;
  ~Provider();

  /// Fails with SANDBOX_UNAVAILABLE, or ENFORCEMENT_PARTIAL under `require_full`; never returns `argv` bare.
  [[nodiscard]] Result<ConfinedArgv> confine(const std::vector<std::string>& argv,
                                             const ConfinedPolicy& policy);

  /// Every backend of the chain, in order, as it would serve `policy`.
  [[nodiscard]] std::vector<BackendStatus> survey(const ConfinedPolicy& policy);

  [[nodiscard]] const ProviderSettings& settings() const;

  /// Opaque outside the library.
  class State;
  [[nodiscard]] State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

}  // namespace cordon
