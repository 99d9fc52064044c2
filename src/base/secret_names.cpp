#include "base/secret_names.hpp"

#include "base/conventions.hpp"
#include "base/text.hpp"

namespace cordon {
namespace {

constexpr std::string_view secret_words[] = {
    "accesskey",  "accesstoken", "apikey",     "apitoken",   "auth",       "authtoken",
    "credential", "credentials", "key",        "pass",       "passphrase", "passwd",
    "password",   "pat",         "pgpassword", "privatekey", "pwd",        "secret",
    "secretkey",  "secrets",     "sshpass",    "token"};

// These hold no secret, and programs break without them.
constexpr std::string_view harmless_names[] = {"PWD", "SSH_AUTH_SOCK", "GIT_CONFIG_KEY_*"};

bool is_small(char c) {
  return c >= 'a' && c <= 'z';
}

bool is_capital(char c) {
  return c >= 'A' && c <= 'Z';
}

/// The words of `name` in small letters, each between spaces.
std::string spaced_words(std::string_view name) {
  std::string words = " ";
  char previous = ' ';
  for (const char c : name) {
    const bool is_letter = is_small(c) || is_capital(c);
    if (words.back() != ' ' && (!is_letter || (is_capital(c) && is_small(previous)))) words += ' ';
    if (is_letter) words += c;
    previous = c;
  }
  if (words.back() != ' ') words += ' ';
  return base::ascii_lower(words);
}

}  // namespace

bool is_secret_name(std::string_view name, const SecretRules& rules) {
  if (base::is_variable_among(name, rules.keep)) return false;
  if (base::is_variable_among(name, rules.drop)) return true;
  const std::string words = spaced_words(name);
  const auto occurs = [&](std::string_view word) { return words.contains(spaced_words(word)); };
  const auto is_among = [](std::string_view word) { return base::contains(secret_words, word); };
  return (std::ranges::any_of(base::split(words, ' '), is_among) ||
          std::ranges::any_of(rules.words, occurs)) &&
         !base::is_variable_among(name, harmless_names);
}

std::vector<std::string> without_secrets(std::vector<std::string> environment, const SecretRules& rules) {
  std::erase_if(environment, [&](std::string_view entry) {
    return is_secret_name(entry.substr(0, entry.find('=')), rules);
  });
  return environment;
}

}  // namespace cordon
