#include "policy/git/config_syntax.hpp"

#include "base/text.hpp"

namespace cordon::policy::git {
namespace {

/// Each entry repeats its section, so without a limit a small file could fill the memory.
constexpr std::size_t max_key_bytes = 64 << 20;

bool is_blank(char c) {
  return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool is_key_character(char c) {
  return is_letter(c) || (c >= '0' && c <= '9') || c == '-';
}

char lowered(char c) {
  return is_letter(c) ? static_cast<char>(c | 0x20) : c;
}

/// Git hands keys and values on as C strings.
std::string before_nul(const std::string& text) {
  return text.substr(0, text.find('\0'));
}

std::optional<char> unescaped(char c) {
  if (c == 't') return '\t';
  if (c == 'b') return '\b';
  if (c == 'n') return '\n';
  return c == '\\' || c == '"' ? std::optional(c) : std::nullopt;
}

class ConfigParser {
 public:
  explicit ConfigParser(std::string_view text) : rest_(text) {
    if (rest_.starts_with("\xef\xbb\xbf")) rest_.remove_prefix(3);
  }

  ParsedConfig run() && {
    while (parsed_.is_valid && !rest_.empty()) {
      const char c = next();
      if (c == '#' || c == ';') {
        skip_line();
      } else if (c == '[') {
        parsed_.is_valid = read_header();
      } else if (!is_blank(c)) {
        parsed_.is_valid = is_letter(c) && read_entry(c);
      }
    }
    return std::move(parsed_);
  }

 private:
  /// The end of the text reads as a newline.
  char next() {
    if (rest_.starts_with("\r\n")) rest_.remove_prefix(1);
    if (rest_.empty()) return '\n';
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  void skip_line() {
    while (next() != '\n') {
    }
  }

  bool read_header() {
    prefix_.clear();
    char c = next();
    for (; is_key_character(c) || c == '.'; c = next()) prefix_ += lowered(c);
    if (c != ']' && !(is_blank(c) && read_subsection(c))) return false;
    prefix_ += '.';
    return prefix_.size() > 1;
  }

  bool read_subsection(char c) {
    while (is_blank(c) && c != '\n') c = next();
    if (c != '"') return false;
    prefix_ += '.';
    while ((c = next()) != '"') {
      if (c == '\\') c = next();
      if (c == '\n') return false;
      prefix_ += c;
    }
    return next() == ']';
  }

  bool read_entry(char c) {
    std::string key = prefix_;
    for (; is_key_character(c); c = next()) key += lowered(c);
    while (c == ' ' || c == '\t') c = next();
    ConfigEntry entry{.key = before_nul(key)};
    key_bytes_ += key.size();
    if (key_bytes_ > max_key_bytes || (c != '\n' && (c != '=' || !read_value(entry)))) return false;
    parsed_.entries.push_back(std::move(entry));
    return true;
  }

  bool read_value(ConfigEntry& entry) {
    std::string value;
    std::string older;
    std::string gap;
    bool quoted = false;
    for (char c = next(); c != '\n'; c = next()) {
      if (!quoted && is_blank(c)) {
        if (!value.empty()) gap += c;
        continue;
      }
      if (!quoted && (c == '#' || c == ';')) {
        skip_line();
        break;
      }
      value += gap;
      older.append(gap.size(), ' ');
      gap.clear();
      if (c == '"') {
        quoted = !quoted;
        continue;
      }
      if (c == '\\') {
        c = next();
        if (c == '\n') continue;
        const std::optional<char> meant = unescaped(c);
        if (!meant) return false;
        c = *meant;
      }
      value += c;
      older += c;
    }
    entry.value = before_nul(value);
    if (older != value) entry.older_value = before_nul(older);
    return !quoted;
  }

  std::string_view rest_;
  std::string prefix_;
  std::size_t key_bytes_ = 0;
  ParsedConfig parsed_;
};

}  // namespace

std::string_view ConfigEntry::section() const {
  return std::string_view(key).substr(0, key.find('.'));
}

std::optional<std::string_view> ConfigEntry::subsection() const {
  const std::size_t first = key.find('.');
  const std::size_t last = key.rfind('.');
  if (first == last) return std::nullopt;
  return std::string_view(key).substr(first + 1, last - first - 1);
}

std::string_view ConfigEntry::name() const {
  return std::string_view(key).substr(key.rfind('.') + 1);
}

bool ConfigEntry::is_true() const {
  if (!value) return true;
  const std::string word = base::ascii_lower(*value);
  return word == "true" || word == "yes" || word == "on" || base::parse_number<int>(word).value_or(0) != 0;
}

ParsedConfig parse_config(std::string_view text) {
  return ConfigParser(text).run();
}

const ConfigEntry* last_entry(const ConfigEntries& entries, std::string_view key) {
  const auto found = std::find_if(entries.rbegin(), entries.rend(),
                                  [&](const ConfigEntry& each) { return each.key == key; });
  return found == entries.rend() ? nullptr : &*found;
}

}  // namespace cordon::policy::git
