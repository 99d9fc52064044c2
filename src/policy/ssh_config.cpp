#include "policy/ssh_config.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/commands/pattern.hpp"

namespace cordon::policy {
namespace {

using Strings = std::vector<std::string>;

constexpr std::size_t max_file_bytes = 4 << 20;
constexpr std::size_t max_places = 2000;
constexpr std::string_view blanks = " \t\r\f";

Strings arguments_in(std::string_view text) {
  Strings words{""};
  char quote = 0;
  for (const char letter : text) {
    if (quote == 0 && letter == '#' && words.back().empty()) break;
    if (quote == 0 && blanks.contains(letter)) {
      words.emplace_back();
    } else if (letter == quote || (quote == 0 && (letter == '"' || letter == '\''))) {
      quote = quote == 0 ? letter : '\0';
    } else {
      words.back() += letter;
    }
  }
  std::erase(words, "");
  return words;
}

/// Takes `?` and brackets for stars, so it matches all that ssh would.
commands::Glob glob_of(std::string_view name) {
  commands::Glob pieces{""};
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (!std::string_view("*?[").contains(name[at])) {
      pieces.back() += name[at];
      continue;
    }
    pieces.emplace_back();
    if (name[at] == '[' && name.substr(at).contains(']')) at = name.rfind(']');
  }
  return pieces;
}

struct Reader {
  const std::string& directory;
  const std::function<bool(const std::string&)>& is_exposed;
  SshConfig config;
  std::size_t places = 0;

  bool may_look_at(const std::string& path) {
    if (++places <= max_places && !is_exposed(path)) return true;
    config.doubts.push_back(path);
    return false;
  }

  Strings matches_in(const std::string& parent, const commands::Glob& glob) {
    if (!may_look_at(parent)) return {};
    Strings names = base::list_directory(parent);
    std::erase_if(names, [&](const std::string& name) {
      return !commands::matches(glob, name) || (name.starts_with('.') && !glob[0].starts_with('.'));
    });
    return names;
  }

  /// With the names that do not exist yet.
  Strings expand(std::string pattern) {
    for (const char* home : {"${HOME}", "%d"}) base::replace_all(pattern, home, "~");
    const bool is_known = pattern.find_first_of("%$\\") == std::string::npos &&
                          (!pattern.starts_with('~') || pattern.starts_with("~/"));
    if (!is_known) {
      config.doubts.push_back(pattern);
      return {};
    }
    Strings paths{pattern.starts_with('/') ? "/" : directory};
    if (pattern.starts_with('~')) {
      paths = {base::home_directory().value_or("/")};
      pattern.erase(0, 1);
    }
    for (const std::string_view part : base::split(pattern, '/')) {
      const commands::Glob glob = glob_of(part);
      for (const std::string& parent : std::exchange(paths, {})) {
        for (const std::string& name : glob.size() == 1 ? glob : matches_in(parent, glob))
          paths.push_back(base::child_of(parent, name));
      }
    }
    return paths;
  }

  void read(const std::string& file) {
    if (base::contains(config.files, file) || !may_look_at(file)) return;
    const Result<base::ResolvedPath> place = base::resolve_path(file);
    if (!place || place->kind != base::FileKind::regular) return;
    const Result<std::string> text = base::read_file(place->path, max_file_bytes);
    if (!text) return config.doubts.push_back(file);
    // A wide pattern can match a key.
    if (text->starts_with("-----BEGIN ")) return;
    config.files.push_back(file);
    for (std::string_view line : base::split(*text, '\n')) {
      line.remove_prefix(std::min(line.find_first_not_of(" \t\r\f="), line.size()));
      std::string keyword = base::ascii_lower(line.substr(0, line.find_first_of(" \t\r\f=")));
      line.remove_prefix(std::min(line.find_first_not_of(" \t\r\f=", keyword.size()), line.size()));
      std::erase(keyword, '"');
      if (keyword == "match") config.matches.emplace_back(line);
      if (keyword != "include") continue;
      for (const std::string& pattern : arguments_in(line)) {
        for (const std::string& included : expand(pattern)) read(included);
      }
    }
  }
};

}  // namespace

SshConfig SshConfig::read(const std::string& file, const std::string& directory,
                          const std::function<bool(const std::string&)>& is_exposed) {
  Reader reader{directory, is_exposed, {}};
  reader.read(file);
  return std::move(reader.config);
}

}  // namespace cordon::policy
