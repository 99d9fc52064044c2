#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "cordon/error.hpp"

namespace cordon::cli {

using Arguments = std::span<const std::string>;

/// The flags of one command. Targets must outlive `parse`.
/// Not CLI11, which rewrites values that look like its own list syntax and slows every launch; nor
/// getopt_long, which would take any prefix of a flag for the flag.
class Parser {
 public:
  enum class Parsed { proceed, help_shown };

  /// `name` is such as "cordon run".
  Parser(std::string name, std::string summary, std::string examples);

  void flag(const char* name, bool& target, const char* help);
  void option(const char* name, const char* value_name, std::optional<std::string>& target, const char* help);
  /// May be repeated; takes one value each time.
  void option(const char* name, const char* value_name, std::vector<std::string>& target, const char* help);
  void positional(const char* name, std::string& target, const char* help);
  /// A program and its arguments: everything after `--`.
  void command(std::vector<std::string>& target) { command_ = &target; }

  /// Fails with USAGE.
  [[nodiscard]] Result<Parsed> parse(Arguments arguments) const;

 private:
  struct Flag {
    std::string_view name;
    std::string_view value_name;
    std::string_view help;
    std::variant<bool*, std::optional<std::string>*, std::vector<std::string>*> target;
  };
  struct Positional {
    std::string_view name;
    std::string_view help;
    std::string* target;
  };

  /// Takes one flag, and its value, off the front of `rest`.
  [[nodiscard]] Result<> take_flag(Arguments& rest) const;
  [[nodiscard]] std::string help() const;
  [[nodiscard]] std::unexpected<Error> refuse(std::string_view why) const;

  std::string name_;
  std::string summary_;
  std::string examples_;
  std::vector<Flag> flags_;
  std::vector<Positional> positionals_;
  std::vector<std::string>* command_ = nullptr;
};

}  // namespace cordon::cli
