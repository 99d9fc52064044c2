#include "policy/commands/arguments.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "policy/commands/pattern.hpp"

namespace cordon::policy::commands {
namespace {

constexpr std::string_view false_words = "false|False|FALSE|0|none";

bool is_one_word(std::string_view notation, std::string_view word) {
  if (const std::size_t open = notation.find('['); open != std::string_view::npos) {
    return word.starts_with(notation.substr(0, open)) &&
           notation.substr(open + 1, notation.size() - open - 2).starts_with(word.substr(open));
  }
  if (!notation.contains('*')) return notation == word;
  Glob glob{""};
  for (const char next : notation) next == '*' ? void(glob.emplace_back()) : glob.back().push_back(next);
  return matches(glob, word);
}

bool looks_like_subcommand(std::string_view word) {
  return !is_word("true|false|always|never|auto", word) &&
         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") == std::string_view::npos;
}

}  // namespace

bool is_word(std::string_view notation, std::string_view word) {
  return std::ranges::any_of(base::split(notation, '|'),
                             [&](std::string_view each) { return is_one_word(each, word); });
}

Arguments::Arguments(const Syntax& syntax, const std::vector<std::string>& words) : words_(words) {
  bool has_options = true;
  bool follows_option = false;
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string_view word = words[index];
    if (!has_options || word.size() < 2 || word[0] != '-') {
      operands_.push_back({word, std::exchange(follows_option, false) && !looks_like_subcommand(word)});
      continue;
    }
    if (word == "--") {
      has_options = follows_option = false;
      continue;
    }
    const std::size_t known = options_.size();
    if (word[1] == '-' || syntax.has_one_dash_words) {
      const std::size_t equals = word.find('=');
      options_.push_back({std::string(word.substr(0, equals))});
      if (equals != std::string_view::npos) options_.back().value = word.substr(equals + 1);
    } else {
      for (std::string_view rest = word.substr(1); !rest.empty();) {
        Option& option = options_.emplace_back(std::string{'-', rest[0]});
        rest.remove_prefix(1);
        const bool takes_value = is_word(syntax.valued, option.name) || is_word(syntax.attached, option.name);
        if (rest.empty() || (rest[0] != '=' && !takes_value)) continue;
        option.value = rest.substr(rest[0] == '=' ? 1 : 0);
        break;
      }
    }
    Option& last = options_.back();
    // The h of `-fhello.yml` is part of a value, and asks for no help.
    for (Option& each : std::span(options_).subspan(known)) {
      if (each.name == "-h" && word != "-h" && !is_word(syntax.valued, "-h")) each.name = "-";
    }
    if (!last.value && index + 1 < words.size() &&
        (is_word(syntax.valued, last.name) ||
         (words[index + 1] == "false" && is_word(syntax.harmless, last.name))))
      last.value = words[++index];
    follows_option = !last.value;
  }
}

bool Arguments::has(std::string_view options) const {
  std::vector<std::string> given;
  for (const Option& option : options_) {
    const bool is_negated = option.name.starts_with("--no-") && !is_word(options, option.name);
    const std::string name = is_negated ? "--" + option.name.substr(5) : option.name;
    if (!is_word(options, name)) continue;
    std::erase(given, name);
    if (!is_negated && !is_word(false_words, option.value.value_or("true"))) given.push_back(name);
  }
  return !given.empty();
}

bool Arguments::turns_off(std::string_view options) const {
  const std::vector<std::string_view> values = values_of(options);
  return !values.empty() && is_word(false_words, values.back());
}

bool Arguments::has_up_to_next(std::string_view word, std::string_view verb) const {
  bool follows_verb = false;
  for (const std::string& each : words_) {
    if (is_word(word, each)) return true;
    if (std::exchange(follows_verb, is_word(verb, each))) break;
  }
  return false;
}

std::vector<std::string_view> Arguments::values_of(std::string_view options) const {
  std::vector<std::string_view> values;
  for (const Option& option : options_) {
    if (option.value && is_word(options, option.name)) values.push_back(*option.value);
  }
  return values;
}

bool Arguments::has_operand(std::string_view notation) const {
  return std::ranges::any_of(operands_, [&](const Operand& each) { return is_word(notation, each.text); });
}

std::optional<std::vector<std::string_view>> Arguments::after(std::string_view command) const {
  auto operand = operands_.begin();
  bool may_skip = false;
  for (const std::string_view step : base::split(command, ' ')) {
    if (step == "...") {
      may_skip = true;
      continue;
    }
    // `cargo +nightly publish` names a toolchain.
    while (operand != operands_.end() && !is_word(step, operand->text) &&
           (may_skip || operand->may_be_value || operand->text.starts_with('+')))
      ++operand;
    if (operand == operands_.end() || !is_word(step, operand->text)) return std::nullopt;
    ++operand;
    may_skip = false;
  }
  std::vector<std::string_view> rest;
  for (; operand != operands_.end(); ++operand) rest.push_back(operand->text);
  return rest;
}

}  // namespace cordon::policy::commands
