#include "base/windows/pure/command_line.hpp"

#include <optional>
#include <utility>

#include "base/text.hpp"

namespace cordon::win {
namespace {

/// Backslashes are special only before a quote, the closing one included.
std::string runtime_word(std::string_view text) {
  // Cygwin's runtime also acts on single quotes and patterns, unless they are in double quotes.
  if (!text.empty() && text.find_first_of(" \t\r\n\v\"'*?[{") == std::string_view::npos)
    return std::string(text);
  std::string word = "\"";
  std::size_t backslashes = 0;
  for (const char c : text) {
    if (c == '"') word.append(backslashes + 1, '\\');
    backslashes = c == '\\' ? backslashes + 1 : 0;
    word += c;
  }
  return word.append(backslashes, '\\') + '"';
}

bool is_gap(char c) {
  return c == ' ' || c == '\t';
}

/// In the program's name a backslash escapes nothing.
std::string take_word(std::string_view& line, bool has_escapes) {
  std::string word;
  std::size_t backslashes = 0;
  for (bool quoted = false; !line.empty() && (quoted || !is_gap(line[0])); line.remove_prefix(1)) {
    const char c = line[0];
    const std::size_t before = std::exchange(backslashes, has_escapes && c == '\\' ? backslashes + 1 : 0);
    if (c == '"') word.resize(word.size() - (before + 1) / 2);
    if (c != '"' || before % 2 == 1) {
      word += c;
    } else if (has_escapes && quoted && line.starts_with("\"\"")) {
      word += c;
      line.remove_prefix(1);
    } else {
      quoted = !quoted;
    }
  }
  return word;
}

std::optional<std::string> batch_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c >= '0' && c <= '9') ||
           std::string_view("#$+-./:@\\_").contains(static_cast<char>(c));
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  // Quotes do not stop these. A last backslash would escape the quote once the batch file passes the word on.
  const auto is_active = [](unsigned char c) { return c == '"' || c == '%' || (c < ' ' && c != '\t'); };
  if (std::ranges::any_of(text, is_active) || text.ends_with('\\')) return std::nullopt;
  return base::concat("\"", text, "\"");
}

}  // namespace

std::string join_command_line(std::span<const std::string> argv) {
  std::string line = base::concat("\"", argv[0], "\"");
  for (const std::string& argument : argv.subspan(1)) line += " " + runtime_word(argument);
  return line;
}

std::vector<std::string> split_command_line(std::string_view line) {
  std::vector<std::string> argv;
  do {
    argv.push_back(take_word(line, !argv.empty()));
    while (!line.empty() && is_gap(line[0])) line.remove_prefix(1);
  } while (!line.empty());
  return argv;
}

bool is_batch_file(std::string_view path) {
  const std::string lower = base::ascii_lower(path);
  return lower.ends_with(".bat") || lower.ends_with(".cmd");
}

Result<std::string> batch_command_line(const std::string& interpreter, std::span<const std::string> argv) {
  std::vector<std::string> words;
  for (const std::string& text : argv) {
    std::optional<std::string> word = batch_word(text);
    if (!word) {
      return fail(codes::usage,
                  base::concat("cmd.exe cannot pass ", base::quote(text), " unchanged to the batch file ",
                               base::quote(argv[0]), "; run the program behind it instead"));
    }
    words.push_back(*std::move(word));
  }
  // No AutoRun from the registry, no expansion of `!`, and only the outer quotes are taken off.
  return base::concat("\"", interpreter, "\" /d /e:on /v:off /s /c \"", base::join(words, " "), "\"");
}

}  // namespace cordon::win
