#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/error.hpp"
#include "policy/commands/invocation.hpp"

namespace cordon::policy::commands {

/// The text between the stars of a word: one piece if it has none.
using Glob = std::vector<std::string>;

[[nodiscard]] bool matches(const Glob& glob, std::string_view text);

/// A program, and words that must be among its arguments in any order, such as `kubectl --context prod`.
/// Words are quoted as in a shell, `*` stands for any text, and a last `$` makes them the whole command.
/// After `cd DIRECTORY &&` it holds only there.
struct Pattern {
  std::string directory;
  std::string program;
  std::vector<Glob> words;
  bool is_whole = false;

  /// Fails with USAGE.
  [[nodiscard]] static Result<Pattern> parse(std::string_view text);

  /// `wide` also finds `-f` in `-qf`, and takes in subdirectories and an unknown directory. Those are
  /// guesses, so they may only make a rule stricter.
  enum class Reading { narrow, wide };
  [[nodiscard]] bool matches(const Invocation& invocation, std::string_view where, Reading reading) const;
};

/// The pattern for this command in this directory, and no other. Absent if it would be too long or unfit to
/// show.
[[nodiscard]] std::optional<std::string> pattern_for(const Invocation& invocation,
                                                     const std::string& directory);

}  // namespace cordon::policy::commands
