#include "policy/settings_files.hpp"

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/secret_names.hpp"
#include "base/text.hpp"

namespace cordon::policy {
namespace {

constexpr std::size_t max_settings_bytes = 256 << 10;
constexpr std::size_t shortest_token = 20;
constexpr std::size_t shortest_password = 8;

constexpr std::string_view starts_of_tokens[] = {"ghp_",   "gho_",  "ghu_", "ghs_",  "github_pat_",
                                                 "glpat-", "npm_",  "sk-",  "xoxb-", "xoxp-",
                                                 "hf_",    "pypi-", "AKIA", "AIza"};
constexpr std::string_view parts_of_secret_keys[] = {
    "token",  "password", "passwd",  "passphrase",  "secret",        "_auth",      "authident",
    "apikey", "api_key",  "api-key", "extraheader", "authorization", "privatekey", "accesskey"};
constexpr std::string_view secret_keys[] = {"key", "otp", "pass", "pwd", "smtppass", "auth"};
constexpr std::string_view plain_npm_keys[] = {
    "registry", "proxy", "https-proxy", "noproxy",         "cafile",     "strict-ssl",      "ignore-scripts",
    "prefix",   "audit", "fund",        "min-release-age", "save-exact", "legacy-peer-deps"};

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '-';
}

std::string_view trimmed(std::string_view text, std::string_view letters = " \t\r\n\"'") {
  text.remove_prefix(std::min(text.find_first_not_of(letters), text.size()));
  return text.substr(0, text.find_last_not_of(letters) + 1);
}

std::string_view last_word(std::string_view text) {
  std::size_t start = text.size();
  while (start > 0 && is_word_letter(text[start - 1])) --start;
  return text.substr(start);
}

/// Each keeps its ending.
std::vector<std::string_view> lines_in(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

bool is_secret_key(std::string_view key) {
  const std::string lower = base::ascii_lower(key);
  return base::contains(secret_keys, lower) ||
         std::ranges::any_of(parts_of_secret_keys,
                             [&](std::string_view part) { return lower.contains(part); });
}

/// A variable, a command or a path only says where a secret is.
bool is_literal(std::string_view value) {
  value = trimmed(value);
  return !value.empty() && !std::string_view("$`(").contains(value[0]) && !value.starts_with("~/");
}

/// The URL stays: without its registry, a private scope would be fetched from the public one.
void remove_logins_in_urls(std::string& text) {
  for (std::size_t at = 0; (at = text.find("://", at)) != std::string::npos;) {
    at += 3;
    const std::string_view host = std::string_view(text).substr(at, text.find_first_of("/ \t\n\"'", at) - at);
    const std::size_t end = host.rfind('@');
    if (end == std::string_view::npos) continue;
    const std::string_view login = host.substr(0, end);
    if (is_literal(login.substr(login.find(':') + 1)) && (login.contains(':') || end >= shortest_token))
      text.erase(at, end + 1);
  }
}

void remove_known_tokens(std::string& text) {
  for (const std::string_view start : starts_of_tokens) {
    for (std::size_t at = 0; (at = text.find(start, at)) != std::string::npos; ++at) {
      if (at > 0 && std::isalnum(static_cast<unsigned char>(text[at - 1])) != 0) continue;
      const std::string_view rest = std::string_view(text).substr(at);
      const std::string_view word(rest.begin(), std::ranges::find_if_not(rest, is_word_letter));
      if (word.size() >= shortest_token && word.find_first_of("0123456789") != std::string_view::npos)
        text.replace(at, word.size(), "hidden");
    }
  }
}

/// NAME=secret becomes NAME=$NAME, which fits wherever it stood and keeps a value that was inherited.
std::string shell_without_tokens(std::string text) {
  for (std::size_t at = 0; (at = text.find('=', at)) != std::string::npos;) {
    const std::string_view word = last_word(std::string_view(text).substr(0, at++));
    const std::string name(word.substr(word.rfind('-') + 1));
    if (name.empty() || at == text.size() || !is_secret_name(name)) continue;
    std::size_t end = text[at] == '"' || text[at] == '\'' ? text.find(text[at], at + 1) : std::string::npos;
    end = end != std::string::npos ? end + 1 : text.find_first_of(" \t\r\n;)\"'", at);
    const std::string_view value = std::string_view(text).substr(at, end - at);
    // Scripts have small variables such as `key` of their own.
    if (is_literal(value) && (value.size() >= shortest_password || base::ascii_lower(name) != name))
      text.replace(at, value.size(), "$" + name);
  }
  return text;
}

/// The value of the first setting in `line` that holds a secret.
std::optional<std::string_view> secret_in(std::string_view line) {
  const std::vector<std::string_view> words = base::split(trimmed(line, " \t\r\n#;"), ' ');
  // fish's `set -x NAME value`, and Yarn 1's `name value`.
  std::size_t named = 0;
  if (!words.empty() && words[0] == "set") {
    named = 1;
    while (named < words.size() && words[named].starts_with('-')) ++named;
  }
  if (named + 1 < words.size() && !words[named + 1].starts_with('=') && is_literal(words[named + 1]) &&
      (named > 0 ? is_secret_name(words[named])
                 : words.size() == 2 && is_secret_key(last_word(trimmed(words[0])))))
    return words[named + 1];
  for (std::size_t at = 0; (at = line.find_first_of("=:", at)) != std::string_view::npos; ++at) {
    const std::string_view value = line.substr(at + 1);
    if (line[at] == ':' && !value.starts_with(' ') && !value.starts_with('"')) continue;
    if (is_secret_key(last_word(trimmed(line.substr(0, at)))) &&
        (is_literal(value) || value.contains(R"(""")") || value.contains("'''")))
      return value;
  }
  return std::nullopt;
}

std::optional<std::string> lines_without_tokens(std::string_view text) {
  std::string kept;
  for (const std::string_view line : lines_in(text)) {
    const std::optional<std::string_view> secret = secret_in(line);
    if (!secret) kept += line;
    const std::string_view value = trimmed(secret.value_or(""), " \t\r\n");
    if (value.ends_with('\\') || value.starts_with('|') || value.starts_with('>') ||
        value.starts_with(R"(""")") || value.starts_with("'''"))
      return std::nullopt;
  }
  return kept;
}

std::optional<std::string> xml_without_tokens(std::string text) {
  for (std::size_t at = 0; (at = text.find('<', at)) != std::string::npos;) {
    const std::size_t start = text.find('>', ++at);
    if (start == std::string::npos) break;
    const std::string tag = text.substr(at, start - at);
    const std::string name = tag.substr(0, tag.find_first_of(" \t\r\n"));
    // Maven sends tokens as the `value` of a header.
    if (name.empty() || !is_word_letter(name[0]) || tag.ends_with('/') ||
        (name != "value" && !is_secret_key(name)))
      continue;
    const std::size_t end = text.find("</" + name, start);
    if (end == std::string::npos) return std::nullopt;
    if (is_literal(std::string_view(text).substr(start + 1, end - start - 1)))
      text.erase(start + 1, end - start - 1);
  }
  return text;
}

}  // namespace

std::optional<std::string> without_tokens(std::string_view text, Syntax syntax) {
  std::string rest(text);
  if (syntax == Syntax::none) return rest;
  // No name can be recognised in UTF-16.
  if (rest.contains('\0')) return std::nullopt;
  remove_logins_in_urls(rest);
  std::optional<std::string> kept = syntax == Syntax::shell   ? shell_without_tokens(std::move(rest))
                                    : syntax == Syntax::lines ? lines_without_tokens(rest)
                                                              : xml_without_tokens(std::move(rest));
  if (kept) remove_known_tokens(*kept);
  return kept;
}

std::optional<std::string> read_settings(const std::string& path) {
  if (!base::is_regular_file(path)) return std::nullopt;
  Result<std::string> text = base::read_file(path, max_settings_bytes);
  return text ? std::optional(*std::move(text)) : std::nullopt;
}

std::string npm_registry_settings(std::string_view text) {
  std::string kept;
  for (const std::string_view line : lines_in(text)) {
    const std::string_view key = trimmed(line.substr(0, line.find('=')));
    if (base::contains(plain_npm_keys, key) || (key.starts_with('@') && key.ends_with(":registry")))
      kept += base::concat(trimmed(line, "\r\n"), "\n");
  }
  return without_tokens(kept, Syntax::lines).value_or("");
}

std::string with_anchored_includes(std::string_view text, const std::string& directory) {
  std::string anchored;
  bool is_in_include = false;
  for (const std::string_view line : lines_in(text)) {
    const std::string lower = base::ascii_lower(trimmed(line));
    if (lower.starts_with('[')) is_in_include = lower.starts_with("[include");
    const std::size_t value = line.find_first_not_of(" \t\"", line.find('=') + 1);
    const bool is_relative = is_in_include && lower.starts_with("path") && line.contains('=') &&
                             value != std::string_view::npos &&
                             !std::string_view("/~%").contains(line[value]);
    anchored += is_relative ? base::concat(line.substr(0, value), directory, "/", line.substr(value)) : line;
  }
  return anchored + "\n";
}

}  // namespace cordon::policy
