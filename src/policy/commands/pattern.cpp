#include "policy/commands/pattern.hpp"

#include <algorithm>

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::policy::commands {
namespace {

constexpr std::size_t max_pattern_bytes = 1000;
constexpr std::string_view ascii_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

std::unexpected<Error> bad_pattern(std::string_view text, std::string_view why) {
  return fail(codes::usage, base::concat("the command pattern ", base::quote(text.substr(0, 80)), " ", why));
}

/// The `&&` after `cd DIRECTORY` is a word with no pieces.
Result<std::vector<Glob>> split_pattern(std::string_view text) {
  std::vector<Glob> words;
  bool is_in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if (!is_in_word && words.size() == 2 && words[0] == Glob{"cd"} && text.substr(at).starts_with("&& ")) {
      words.emplace_back();
      at += 2;
      continue;
    }
    if (quote == 0 && next == ' ') {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words.push_back({""});
    if (quote == 0 && std::string_view("|&;<>").contains(next))
      return bad_pattern(text, "has shell syntax; a pattern is one program and some of its arguments");
    if (quote == 0 && (next == '\'' || next == '"')) {
      quote = next;
    } else if (quote == 0 && next == '*') {
      words.back().emplace_back();
    } else if (next == quote) {
      quote = 0;
    } else {
      words.back().back() += next;
    }
  }
  if (quote != 0) return bad_pattern(text, "has a quote that is not closed");
  return words;
}

/// `--name=value` counts as `--name` and `value` too.
bool is_among(const Glob& word, const std::vector<std::string>& arguments, Pattern::Reading reading) {
  const bool is_letter = reading == Pattern::Reading::wide && word.size() == 1 && word[0].size() == 2 &&
                         word[0][0] == '-' && ascii_letters.contains(word[0][1]);
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const std::string_view given = arguments[index];
    if (matches(word, given)) return true;
    if (!given.starts_with('-')) continue;
    if (const std::size_t equals = given.find('='); equals != std::string_view::npos) {
      if (matches(word, given.substr(0, equals)) || matches(word, given.substr(equals + 1))) return true;
    } else if (index + 1 < arguments.size() && word[0].starts_with(base::concat(given, "=")) &&
               matches(word, base::concat(given, "=", arguments[index + 1]))) {
      return true;
    }
    if (is_letter && given.find_first_not_of(ascii_letters, 1) == std::string_view::npos &&
        given.contains(word[0][1]))
      return true;
  }
  return false;
}

std::string pattern_word(std::string word) {
  if (!word.empty() && word.find_first_of(" '\"*$|&;<>") == std::string::npos) return word;
  base::replace_all(word, "'", "'\"'\"'");
  return base::concat("'", word, "'");
}

}  // namespace

bool matches(const Glob& glob, std::string_view text) {
  if (glob.size() == 1) return text == glob[0];
  if (!text.starts_with(glob[0])) return false;
  text.remove_prefix(glob[0].size());
  for (std::size_t index = 1; index + 1 < glob.size(); ++index) {
    const std::size_t found = text.find(glob[index]);
    if (found == std::string_view::npos) return false;
    text.remove_prefix(found + glob[index].size());
  }
  return text.ends_with(glob.back());
}

Result<Pattern> Pattern::parse(std::string_view text) {
  if (text.size() > max_pattern_bytes) return bad_pattern(text, "is too long");
  if (!base::is_utf8(text) || std::ranges::any_of(text, [](unsigned char byte) { return byte < ' '; }))
    return bad_pattern(text, "is not one line of text");
  std::vector<Glob> words = CORDON_TRY(split_pattern(text));
  Pattern pattern;
  if (words.size() > 2 && words[2].empty()) {
    if (words[1].size() > 1 || !base::is_absolute(words[1][0]))
      return bad_pattern(text, "must name one directory after cd, by its absolute path");
    pattern.directory = words[1][0];
    while (pattern.directory.size() > 1 && pattern.directory.ends_with('/')) pattern.directory.pop_back();
    words.erase(words.begin(), words.begin() + 3);
  }
  pattern.is_whole = text.substr(0, text.find_last_not_of(' ') + 1).ends_with(" $");
  if (pattern.is_whole) words.pop_back();
  if (!words.empty()) pattern.program = program_name(words[0][0]);
  if (pattern.program.empty() || words[0].size() > 1 || pattern.program.starts_with('-') ||
      pattern.program.contains('='))
    return bad_pattern(text, "must begin with a program's name, as in 'make deploy'");
  if (pattern.program.starts_with('@')) return bad_pattern(text, "is no known list; there is @irreversible");
  pattern.words.assign(words.begin() + 1, words.end());
  return pattern;
}

bool Pattern::matches(const Invocation& invocation, std::string_view where, Reading reading) const {
  if (invocation.program != program) return false;
  if (!directory.empty() && where != directory &&
      (reading == Reading::narrow || !(where.empty() || base::is_within(where, directory))))
    return false;
  if (is_whole) {
    return std::ranges::equal(words, invocation.arguments, [](const Glob& word, const std::string& given) {
      return commands::matches(word, given);
    });
  }
  return std::ranges::all_of(words,
                             [&](const Glob& word) { return is_among(word, invocation.arguments, reading); });
}

std::optional<std::string> pattern_for(const Invocation& invocation, const std::string& directory) {
  std::string text = base::concat("cd ", pattern_word(directory), " && ", pattern_word(invocation.program));
  for (const std::string& word : invocation.arguments) text += " " + pattern_word(word);
  text += " $";
  const Result<Pattern> parsed = Pattern::parse(text);
  if (!parsed || !parsed->matches(invocation, directory, Pattern::Reading::narrow)) return std::nullopt;
  return text;
}

}  // namespace cordon::policy::commands
