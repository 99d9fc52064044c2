#pragma once

#include "cordon/runner.hpp"
#include "frontends/cli/parser.hpp"
#include "policy/config/settings.hpp"

namespace cordon::cli {

/// `--in`, for any command that has it.
void declare_target(Parser& parser, std::optional<std::string>& target);
/// Empty if the flag is not given.
[[nodiscard]] Result<std::string> checked_target(const std::optional<std::string>& given);

/// Tells the user if the policy names `@home` in vain.
void tell_if_home_is_open(const Runner& runner);

/// The Runner of `mcp`, `acp` or a sandbox object. It starts a session unless it is given one.
[[nodiscard]] Result<Runner> runner_for_server(RunnerSetup setup);

/// Keeps the programs in `argv` readable, where they are installed in the home directory.
void reveal_programs(const std::vector<std::string>& argv, RunnerSetup& setup);

/// The flags that every command with a policy shares.
struct PolicyFlags {
  /// Leaves the parser at its last heading.
  void declare(Parser& parser);
  /// `--session`. Leaves the parser at that heading.
  void declare_session(Parser& parser, std::string_view help);

  /// `--in`. Leaves the parser at that heading.
  void declare_target(Parser& parser);
  /// `--approver` and `--answered-by`.
  void declare_answerers(Parser& parser, std::string_view approver_help);

  /// What the flags say, with the config loaded and the session opened.
  [[nodiscard]] Result<RunnerSetup> setup() const;

  config::FrontEnd front_end = config::FrontEnd::command_line;
  std::optional<std::string> config_path;
  std::optional<std::string> preset;
  std::optional<std::string> workspace;
  std::optional<std::string> target;
  bool takes_target = false;
  std::optional<std::string> backend;
  std::optional<std::string> session;
  std::optional<std::string> approver;
  std::optional<std::string> answered_by;

  /// One for each row of the settings table, which uses the member of its kind.
  struct Given {
    std::optional<bool> toggle;
    std::optional<std::string> word;
    std::vector<std::string> list;
  };
  std::vector<Given> given;
};

}  // namespace cordon::cli
