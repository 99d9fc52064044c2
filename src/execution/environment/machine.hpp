#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/path.hpp"
#include "cordon/command.hpp"
#include "execution/sandbox/call_records.hpp"
#include "policy/guard_reasons.hpp"
#include "policy/project_files.hpp"

namespace cordon {

/// What a command finds when it starts on a machine.
struct MachineFacts {
  /// Either is empty if there is none.
  std::string home;
  std::string state_directory;
  std::string shell;
  std::vector<std::string> environment;
};

/// What a policy comes to on a machine's files, and its verdicts on some of them.
struct PolicySurvey {
  std::vector<PathRule> writable_roots;
  std::vector<std::string> hidden_paths;
  /// The workspace and the allowed sockets.
  std::vector<std::string> open_sockets;
  std::map<std::string, PathVerdict> reading;
  std::map<std::string, PathVerdict> writing;
};

/// Answers what sessions and approval must know of the files and processes where commands run. It decides
/// nothing. Thread-safe.
class Machine {
 public:
  using Paths = std::vector<std::string>;

  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  virtual ~Machine() = default;

  /// Whether it has this process's files, directory and streams. The answer takes no connection.
  [[nodiscard]] virtual bool is_local() const { return false; }
  [[nodiscard]] virtual Result<MachineFacts> facts() = 0;

  /// These two expand `~`, and start a relative path at `directory`.
  [[nodiscard]] virtual Result<base::ResolvedPath> resolve(const std::string& path,
                                                           const std::string& directory) = 0;
  [[nodiscard]] virtual Result<std::string> working_directory(const std::string& path,
                                                              const std::string& directory) = 0;
  /// Makes a caller's path absolute. A target has no current directory, so there it starts at the workspace.
  [[nodiscard]] virtual Result<std::string> anchor(const std::string& path, const std::string& workspace) = 0;
  /// As in `policy/config/choice.hpp`.
  [[nodiscard]] virtual Result<std::string> choose_workspace(const std::optional<std::string>& named) = 0;
  [[nodiscard]] virtual Result<std::string> resolve_unplanted(const std::string& path,
                                                              const std::string& workspace) = 0;
  /// Those that go through a link.
  [[nodiscard]] virtual Result<Paths> redirected_among(const Paths& paths) = 0;
  /// Those that are absent, and could not be made in order to grant them.
  [[nodiscard]] virtual Result<Paths> unmakeable_among(const Paths& paths) = 0;

  /// Fails as `ConfinedPolicy::from` does.
  [[nodiscard]] virtual Result<PolicySurvey> survey(const Policy& policy, const Paths& paths) = 0;
  [[nodiscard]] virtual Result<std::vector<policy::LiftedGuard>> guards_lifted_by(
      const Policy& policy, const Widening& widening) = 0;
  /// What the user has asked to protect or hide, resolved.
  [[nodiscard]] virtual Result<Paths> asked_guards(const Policy& policy) = 0;
  /// As in `policy/project_files.hpp`.
  [[nodiscard]] virtual Result<std::vector<policy::FoundProjectFile>> project_files(
      const std::string& workspace) = 0;

  /// As in `sandbox/call_records.hpp`.
  [[nodiscard]] virtual Result<std::vector<sandbox::CallRecord>> live_records(
      const std::string& directory) = 0;
  [[nodiscard]] virtual Result<std::vector<sandbox::RecordedProcess>> processes_of(
      const sandbox::CallRecord& record) = 0;
  [[nodiscard]] virtual Result<> end_calls(const std::vector<sandbox::CallRecord>& records) = 0;
  [[nodiscard]] virtual Result<bool> is_space_in_use(const SessionPlace& place) = 0;
  /// The private temp directory of the place's space, which is made unless that is in use and has one.
  [[nodiscard]] virtual Result<std::string> temp_directory_of(const SessionPlace& place, bool is_in_use) = 0;
};

[[nodiscard]] std::shared_ptr<Machine> this_machine();

}  // namespace cordon
