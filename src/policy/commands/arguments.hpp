#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::policy::commands {

// The shipped table names words in a short notation. `a|b` is either, `*` is any text, and `de[lete]` is
// `delete` or a start of it that has at least `de`.

[[nodiscard]] bool is_word(std::string_view notation, std::string_view word);

/// How some programs read their arguments.
struct Syntax {
  std::string_view programs;
  /// Options that take a value.
  std::string_view valued;
  /// Options with which nothing happens, besides `--help`.
  std::string_view harmless;
  /// Otherwise `-abc` is `-a -b -c`.
  bool has_one_dash_words = false;
  /// Options whose value, if they have one, is the rest of their word.
  std::string_view attached;
};

/// A program's arguments, told apart. It refers to the words that it was made from.
class Arguments {
 public:
  Arguments(const Syntax& syntax, const std::vector<std::string>& words);

  /// Whether one of these options is given, and not turned off by `=false` or a later `--no-`.
  [[nodiscard]] bool has(std::string_view options) const;
  /// Whether the last value of these options is false.
  [[nodiscard]] bool turns_off(std::string_view options) const;
  /// Whether `word` comes before `verb` or straight after it, whatever either is taken for.
  [[nodiscard]] bool has_up_to_next(std::string_view word, std::string_view verb) const;
  [[nodiscard]] std::vector<std::string_view> values_of(std::string_view options) const;
  [[nodiscard]] bool has_operand(std::string_view notation) const;
  /// The operands that follow `command`, if they begin with it. In that, `...` is any number of words.
  [[nodiscard]] std::optional<std::vector<std::string_view>> after(std::string_view command) const;

 private:
  struct Option {
    std::string name;
    std::optional<std::string_view> value;
  };
  struct Operand {
    std::string_view text;
    /// It follows an option that the table does not know, and does not look like a subcommand.
    bool may_be_value = false;
  };

  std::span<const std::string> words_;
  std::vector<Option> options_;
  std::vector<Operand> operands_;
};

}  // namespace cordon::policy::commands
