#include "frontends/cli/parser.hpp"

#include "base/result.hpp"
#include "base/text.hpp"
#include "frontends/cli/output.hpp"

namespace cordon::cli {
namespace {

std::string help_row(std::string_view label, std::string_view help) {
  constexpr std::size_t width = 28;
  return base::concat("  ", label, std::string(label.size() + 2 < width ? width - label.size() : 2, ' '),
                      help, "\n");
}

void store_word(auto& single, const std::string& word) {
  single = word;
}

void store_word(std::vector<std::string>& list, const std::string& word) {
  list.push_back(word);
}

}  // namespace

Parser::Parser(std::string name, std::string summary, std::string examples)
    : name_(std::move(name)), summary_(std::move(summary)), examples_(std::move(examples)) {}

std::unexpected<Error> Parser::refuse(std::string_view why) const {
  return fail(codes::usage, base::concat(why, "; see '", name_, " --help'"));
}

std::string Parser::help() const {
  std::string text = base::concat(summary_, "\nUsage: ", name_, " [OPTIONS]");
  for (const Positional& each : positionals_)
    text += each.is_required() ? base::concat(" ", each.name)
                               : base::concat(" [", each.name, each.is_list() ? "]..." : "]");
  text += command_ == nullptr ? "\n" : needs_program_ ? " -- PROGRAM [ARG]...\n" : " [-- ARG...]\n";
  if (!positionals_.empty()) text += "\nPositionals:\n";
  for (const Positional& each : positionals_) text += help_row(each.name, each.help);
  using namespace headings;
  for (const std::string_view heading :
       {writing, target, guards, approval, limits, results, enforcement, other}) {
    std::string rows;
    for (const Flag& each : flags_) {
      if (each.heading != heading) continue;
      rows += help_row(base::concat(each.has_opposite() ? "--[no-]" : "--", each.name.substr(2),
                                    each.value_name.empty() ? "" : " ", each.value_name),
                       each.help);
    }
    if (heading == other) rows += help_row("-h,--help", "Print this help and exit");
    if (!rows.empty()) text += base::concat("\n", heading, ":\n", rows);
  }
  return base::concat(text, "\n", examples_, "\n");
}

Result<> Parser::take_flag(Arguments& rest) const {
  const std::string& word = rest.front();
  rest = rest.subspan(1);
  const std::string name = word.substr(0, word.find('='));
  const auto flag = std::ranges::find_if(flags_, [&](const Flag& each) {
    return name == each.name || (each.has_opposite() && name == base::concat("--no-", each.name.substr(2)));
  });
  if (flag == flags_.end())
    return refuse(base::concat("unknown flag ", base::quote(name),
                               needs_program_ ? "" : "; if it is not cordon's, put -- before it"));
  if (flag->value_name.empty() && name != word) return refuse(name + " takes no value");
  if (bool* const* is_set = std::get_if<bool*>(&flag->target)) {
    **is_set = true;
    return {};
  }
  if (flag->has_opposite()) {
    std::optional<bool>& is_on = *std::get<std::optional<bool>*>(flag->target);
    if (is_on == (name != flag->name)) return refuse(base::concat(flag->name, " is turned both on and off"));
    is_on = name == flag->name;
    return {};
  }

  // An unset shell variable must not make the next flag a value. `--flag=--value` still works.
  if (name == word && (rest.empty() || rest.front().starts_with("--")))
    return refuse(name + " needs a value");
  std::string value = name == word ? rest.front() : word.substr(name.size() + 1);
  if (name == word) rest = rest.subspan(1);
  if (auto* const* list = std::get_if<std::vector<std::string>*>(&flag->target)) {
    (*list)->push_back(std::move(value));
    return {};
  }
  std::optional<std::string>& single = *std::get<std::optional<std::string>*>(flag->target);
  if (single) return refuse(name + " is given more than once");
  single = std::move(value);
  return {};
}

Result<Parser::Parsed> Parser::parse(Arguments arguments) const {
  auto next_positional = positionals_.begin();
  for (bool flags_ended = false; !arguments.empty();) {
    const std::string& word = arguments.front();
    if (!flags_ended && (word == "--help" || word == "-h")) {
      print(help());
      return Parsed::help_shown;
    }
    if (!flags_ended && word == "--") {
      flags_ended = true;
      arguments = arguments.subspan(1);
    } else if (!flags_ended && word.starts_with('-')) {
      CORDON_TRY(take_flag(arguments));
    } else if (next_positional != positionals_.end()) {
      std::visit([&](auto* target) { store_word(*target, word); }, next_positional->target);
      if (!next_positional->is_list()) ++next_positional;
      arguments = arguments.subspan(1);
    } else if (command_ != nullptr && flags_ended) {
      command_->assign(arguments.begin(), arguments.end());
      break;
    } else {
      // Taking it for the program would run the second match of a glob, and drop the flags after it.
      return refuse(base::concat("unexpected argument ", base::quote(word),
                                 command_ == nullptr ? ""
                                 : needs_program_    ? "; the program goes after --"
                                                     : "; its own arguments go after --"));
    }
  }
  if (next_positional != positionals_.end() && next_positional->is_required())
    return refuse(base::concat(next_positional->name, " is required"));
  if (command_ != nullptr && needs_program_ && (command_->empty() || command_->front().empty()))
    return refuse("no program is named");
  return Parsed::proceed;
}

}  // namespace cordon::cli
