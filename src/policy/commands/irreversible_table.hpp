#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "policy/commands/arguments.hpp"

namespace cordon::policy::commands {

/// One kind of command on `@irreversible`. Words are in the notation of arguments.hpp.
struct IrreversibleRow {
  /// `tried`: tests/tools runs the real program against a server.
  enum class Checked { tried, untried };

  std::string_view programs;
  std::string_view command;
  /// The operands after the command take the place of the braces, which hold what to say if there are none.
  std::string_view effect;
  std::string_view reason;
  /// Options and operands, of which one must be there.
  std::string_view needs;
  /// Options and operands that make it harmless.
  std::string_view unless;
  Checked checked = Checked::untried;
  /// For what words cannot say. It gives the text for the braces if the row applies.
  std::optional<std::string> (*finds)(const Arguments&) = nullptr;
  /// Options of `Syntax::harmless`, or `--help`, that do not stop this command in every version.
  std::string_view ignores;
};

[[nodiscard]] std::span<const IrreversibleRow> irreversible_rows();
[[nodiscard]] Syntax syntax_of(std::string_view program);

}  // namespace cordon::policy::commands
