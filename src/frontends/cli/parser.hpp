#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "cordon/error.hpp"

namespace cordon::cli {

using Arguments = std::span<const std::string>;

/// In the order of the help.
namespace headings {
inline constexpr std::string_view writing = "What may be written";
inline constexpr std::string_view target = "Where it runs";
inline constexpr std::string_view guards = "Guards";
inline constexpr std::string_view approval = "Sessions and approval";
inline constexpr std::string_view limits = "Limits and lifetime";
inline constexpr std::string_view results = "Results";
inline constexpr std::string_view enforcement = "Enforcement";
inline constexpr std::string_view other = "Options";
}  // namespace headings

/// The flags of one command. Targets must outlive `parse`.
/// Not CLI11, which rewrites values that look like its own list syntax and slows every launch; nor
/// getopt_long, which would take any prefix of a flag for the flag.
class Parser {
 public:
  enum class Parsed { proceed, help_shown };

  /// `name` is such as "cordon run".
  Parser(std::string name, std::string summary, std::string examples);

  /// The help lists the flags that follow under this.
  void heading(std::string_view text) { heading_ = text; }
  /// For a bool. An optional one has `--no-NAME` too.
  void flag(std::string_view name, auto& target, std::string_view help) { option(name, "", target, help); }
  /// For an optional string, or for a list, which takes one value each time that the option is given.
  void option(std::string_view name, std::string_view value_name, auto& target, std::string_view help) {
    flags_.push_back({name, value_name, help, &target, heading_});
  }
  /// For a string; after those, for an optional one, or for a list that takes the rest.
  void positional(std::string_view name, auto& target, std::string_view help) {
    positionals_.push_back({name, help, &target});
  }
  /// A program and its arguments: everything after `--`.
  void command(std::vector<std::string>& target) { command_ = &target; }
  /// The same for arguments alone, of which there may be none.
  void further_arguments(std::vector<std::string>& target) {
    command_ = &target;
    needs_program_ = false;
  }

  /// Fails with USAGE.
  [[nodiscard]] Result<Parsed> parse(Arguments arguments) const;

 private:
  struct Flag {
    std::string_view name;
    std::string_view value_name;
    std::string_view help;
    std::variant<bool*, std::optional<bool>*, std::optional<std::string>*, std::vector<std::string>*> target;
    std::string_view heading;

    [[nodiscard]] bool has_opposite() const { return std::holds_alternative<std::optional<bool>*>(target); }
  };
  struct Positional {
    std::string_view name;
    std::string_view help;
    std::variant<std::string*, std::optional<std::string>*, std::vector<std::string>*> target;

    [[nodiscard]] bool is_required() const { return std::holds_alternative<std::string*>(target); }
    [[nodiscard]] bool is_list() const { return std::holds_alternative<std::vector<std::string>*>(target); }
  };

  /// Takes one flag, and its value, off the front of `rest`.
  [[nodiscard]] Result<> take_flag(Arguments& rest) const;
  [[nodiscard]] std::string help() const;
  [[nodiscard]] std::unexpected<Error> refuse(std::string_view why) const;

  std::string name_;
  std::string summary_;
  std::string examples_;
  std::string_view heading_ = headings::other;
  std::vector<Flag> flags_;
  std::vector<Positional> positionals_;
  std::vector<std::string>* command_ = nullptr;
  bool needs_program_ = true;
};

}  // namespace cordon::cli
