#pragma once

#include "cordon/runner.hpp"
#include "frontends/cli/parser.hpp"

// The flags that `history`, `changes`, `undo` and `redo` share.

namespace cordon::cli {

/// Whose steps they are. `grants` and `trust` name their project in the same way.
struct ProjectFlags {
  void declare(Parser& parser,
               std::string_view help = "Whose steps (default: the project that this directory is in)");
  /// Also sets `workspace`, which the methods below need.
  [[nodiscard]] Result<Runner> runner();

  /// For paths that the user typed.
  [[nodiscard]] Result<> resolve(const Runner& runner, std::vector<std::string>& paths) const;
  [[nodiscard]] std::string shown(const std::string& path) const;
  /// As the user would type it here.
  [[nodiscard]] std::string typed(const std::string& path) const;
  /// Tells a line whose commands must reach the same steps.
  void advise(std::string line) const;

  std::optional<std::string> workspace;
  std::optional<std::string> target;
  std::optional<std::string> config_path;
};

/// Which of them are meant.
struct ChoiceFlags {
  void declare(Parser& parser);
  [[nodiscard]] Result<StepChoice> choice() const;
  /// Whether the words can only mean one step, whatever the history holds.
  [[nodiscard]] bool names_one_step() const;

  std::vector<std::string> steps;
  std::optional<std::string> since;
  std::optional<std::string> session;
  bool prompt = false;
};

/// Empty if the flag is absent. An empty value fails, since it would choose everyone's steps.
[[nodiscard]] Result<std::string> session_of_steps(const std::optional<std::string>& flag);

}  // namespace cordon::cli
