#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cordon/error.hpp"
#include "policy/commands/invocation.hpp"
#include "policy/commands/pattern.hpp"

namespace cordon::policy::commands {

/// What the rules say of one start of a program.
struct Ruling {
  /// `allowed`: a rule would ask, and another lets it through.
  enum class Kind { unruled, allowed, ask, refuse };

  Kind kind = Kind::unruled;
  /// The entry of `ask_before` or `refuse` that matches, and for `allowed` that of `allow_commands`.
  std::string rule;
  std::string allowed_by;
  /// The program that the rule is about, which may be an interpreter's script.
  Invocation invocation;
  /// As in `Consequence`. Both are empty unless the command is on `@irreversible`.
  std::string effect;
  std::string_view reason;

  /// Whether this start, by the process that `earlier` was about or a descendant, is only that command on
  /// its way: a script reaching its interpreter, a wrapper the real program, or pnpm calling npm.
  [[nodiscard]] bool continues(const Ruling& earlier, bool is_in_other_directory = false) const;
};

/// Fails with USAGE unless `entry` is a pattern or `@irreversible`.
[[nodiscard]] Result<> check_entry(std::string_view entry);

/// `refuse` comes first, then `allow_commands`, then `ask_before`.
class Rules {
 public:
  using Entries = std::vector<std::string>;

  /// Fails as `check_entry` does.
  [[nodiscard]] static Result<Rules> from(const Entries& ask_before, const Entries& refuse,
                                          const Entries& allow_commands);

  /// The only programs that can be asked about or refused.
  [[nodiscard]] std::vector<std::string> programs() const;
  /// `directory` is empty if it is unknown.
  [[nodiscard]] Ruling judge(std::string_view path, const std::vector<std::string>& argv,
                             std::string_view directory) const;

 private:
  struct List {
    std::vector<std::pair<std::string, Pattern>> patterns;
    bool has_irreversible = false;
  };

  List ask_before_;
  List refuse_;
  List allowed_;
};

}  // namespace cordon::policy::commands
