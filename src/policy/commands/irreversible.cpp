#include "policy/commands/irreversible.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "policy/commands/irreversible_table.hpp"

namespace cordon::policy::commands {
namespace {

bool has_either(const Arguments& arguments, std::string_view notation) {
  return std::ranges::any_of(base::split(notation, '|'), [&](std::string_view word) {
    return word.starts_with('-') ? arguments.has(word) : arguments.has_operand(word);
  });
}

bool is_called_off(const Arguments& arguments, const Syntax& syntax, const IrreversibleRow& row) {
  const auto stops = [&](std::string_view option) {
    return !is_word(row.ignores, option) && arguments.has(option);
  };
  return stops("--help") || std::ranges::any_of(base::split(syntax.harmless, '|'), stops);
}

std::string effect_on(std::string_view effect, std::string_view object) {
  constexpr std::size_t max_object_bytes = 60;
  const std::size_t open = effect.find('{');
  if (open == std::string_view::npos) return std::string(effect);
  const std::size_t close = effect.find('}');
  if (object.empty()) object = effect.substr(open + 1, close - open - 1);
  return base::concat(effect.substr(0, open), base::inert(object.substr(0, max_object_bytes)),
                      object.size() > max_object_bytes ? "..." : "", effect.substr(close + 1));
}

}  // namespace

std::optional<Consequence> irreversible_consequence(const Invocation& invocation) {
  const Syntax syntax = syntax_of(invocation.program);
  const Arguments arguments(syntax, invocation.arguments);
  for (const IrreversibleRow& row : irreversible_rows()) {
    if (!is_word(row.programs, invocation.program)) continue;
    const std::optional<std::vector<std::string_view>> rest = arguments.after(row.command);
    if (!rest || (!row.needs.empty() && !has_either(arguments, row.needs)) ||
        has_either(arguments, row.unless) || is_called_off(arguments, syntax, row))
      continue;
    const std::optional<std::string> object =
        row.finds != nullptr ? row.finds(arguments) : base::join({rest->begin(), rest->end()}, " ");
    if (object) return Consequence{effect_on(row.effect, *object), row.reason};
  }
  return std::nullopt;
}

std::vector<std::string> irreversible_programs() {
  std::vector<std::string> names;
  for (const IrreversibleRow& row : irreversible_rows()) {
    for (const std::string_view name : base::split(row.programs, '|'))
      base::add_once(names, std::string(name));
  }
  return names;
}

}  // namespace cordon::policy::commands
