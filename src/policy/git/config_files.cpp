#include "policy/git/config_files.hpp"

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "policy/git/disk.hpp"

namespace cordon::policy::git {
namespace {

using base::child_of;
using base::concat;
using base::FileKind;

/// Git gives up beyond this.
constexpr int max_include_depth = 10;
constexpr std::size_t max_config_files = 10'000;
constexpr std::size_t max_config_bytes = 16 << 20;

std::string installation_prefix() {
  const std::string search_path = base::variable("PATH").value_or("");
  for (const std::string_view directory : base::split(search_path, base::conventions.list_separator)) {
    if (base::is_absolute(directory) &&
        base::exists(child_of(directory, concat("git", base::conventions.program_suffix)))) {
      return directory == "/bin" ? "/usr" : base::parent_of(directory);
    }
  }
  return "/usr";
}

std::optional<std::string> home_of(std::string_view user) {
  if (user.empty()) return base::home_directory();
  const std::string accounts = base::read_file("/etc/passwd", max_config_bytes).value_or("");
  for (const std::string_view line : base::split(accounts, '\n')) {
    const std::vector<std::string_view> fields = base::split(line, ':');
    if (fields.size() >= 6 && fields[0] == user) return std::string(fields[fields.size() - 2]);
  }
  return std::nullopt;
}

ConfigEntry entry_from_environment(std::string_view key, std::optional<std::string> value) {
  ConfigEntry entry{base::ascii_lower(key), std::move(value)};
  if (const auto subsection = entry.subsection()) {
    const std::size_t start = key.find('.') + 1;
    entry.key.replace(start, subsection->size(), key.substr(start, subsection->size()));
  }
  return entry;
}

/// What `git -c` leaves for the programs that it starts: 'key'='value' or 'key=value', quoted as for a shell.
void add_parameters(std::string_view text, ConfigEntries& entries) {
  std::string word;
  std::size_t equals = std::string::npos;
  bool quoted = false;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (!quoted && text[at] == ' ')) {
      if (equals == std::string::npos) equals = word.find('=');
      if (equals != std::string::npos)
        entries.push_back(entry_from_environment(word.substr(0, equals), word.substr(equals + 1)));
      word.clear();
      equals = std::string::npos;
    } else if (text[at] == '\'') {
      quoted = !quoted;
    } else {
      if (!quoted && text[at] == '=') equals = word.size();
      if (!quoted && text[at] == '\\' && at + 1 < text.size()) ++at;
      word += text[at];
    }
  }
}

ConfigEntries entries_in_environment() {
  ConfigEntries entries;
  const int count = base::parse_number<int>(base::variable("GIT_CONFIG_COUNT").value_or("")).value_or(0);
  for (int i = 0; i < count; ++i) {
    const std::optional<std::string> key =
        base::variable(concat("GIT_CONFIG_KEY_", std::to_string(i)).c_str());
    if (!key) break;
    entries.push_back(
        entry_from_environment(*key, base::variable(concat("GIT_CONFIG_VALUE_", std::to_string(i)).c_str())));
  }
  add_parameters(base::variable("GIT_CONFIG_PARAMETERS").value_or(""), entries);
  if (std::optional<std::string> templates = base::variable("GIT_TEMPLATE_DIR"))
    entries.push_back({"init.templatedir", std::move(templates)});
  return entries;
}

bool is_include(const ConfigEntry& entry) {
  return entry.key == "include.path" || (entry.section() == "includeif" && entry.name() == "path");
}

}  // namespace

base::ResolvedPath locate(const std::string& directory, std::string_view name) {
  std::string path = base::is_absolute(name) ? std::string(name) : child_of(directory, name);
  if (!name.empty() && !base::has_separator(name) && name != "." && name != ".." &&
      !base::conventions.folds_names) {
    if (const FileKind kind = base::kind_of(path); kind != FileKind::link) return {std::move(path), kind};
  }
  Result<base::ResolvedPath> resolved = base::resolve_path(path);
  if (resolved) return *std::move(resolved);
  return {.links = base::is_tidy(path) ? std::vector{path} : std::vector<std::string>{}};
}

ConfigFiles::ConfigFiles() : prefix_(installation_prefix()) {}

Result<ConfigEntries> ConfigFiles::read_shared() {
  // A variable that names another file does so for this environment only, so the usual ones count too.
  std::vector<std::string> files{"/etc/gitconfig"};
  if (prefix_ != "/usr") files.push_back(child_of(prefix_, "etc/gitconfig"));
  if (const std::optional<std::string> home = base::home_directory()) {
    files.push_back(child_of(*home, ".config/git/config"));
    files.push_back(child_of(*home, ".gitconfig"));
  }
  if (const std::optional<std::string> directory = base::variable("XDG_CONFIG_HOME"))
    files.push_back(child_of(*directory, "git/config"));
  for (const char* name : {"GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL", "GIT_CONFIG"}) {
    if (std::optional<std::string> file = base::variable(name)) files.push_back(*std::move(file));
  }
  ConfigEntries all;
  for (const std::string& file : files) {
    const std::string start = base::is_absolute(file) ? "/" : CORDON_TRY(base::current_directory());
    CORDON_TRY(read_into(all, start, file, 0));
  }
  CORDON_TRY(take(all, entries_in_environment(), "/", 0));
  return all;
}

Result<ConfigEntries> ConfigFiles::read(const std::string& directory, std::string_view name) {
  ConfigEntries all;
  CORDON_TRY(read_into(all, directory, name, 0));
  return all;
}

Result<> ConfigFiles::read_into(ConfigEntries& all, const std::string& directory, std::string_view name,
                                int depth) {
  const base::ResolvedPath file = locate(directory, name);
  // /dev/null is the usual way to say "none".
  if (file.kind == FileKind::other && base::is_within(file.path, "/dev")) return {};
  sources_.push_back(file);
  if (sources_.size() > max_config_files)
    return too_large(concat("git reads more than ", std::to_string(max_config_files), " config files here"));
  if (file.kind == FileKind::absent && depth > 0 && is_closed(file.path)) closed_.push_back(file.path);
  if (file.kind != FileKind::regular) return {};

  const Result<std::string> text = base::read_file(file.path, max_config_size);
  if (!text && is_closed(file.path)) {
    closed_.push_back(file.path);
    return {};
  }
  if (!text) return too_large(text.error().message);
  ConfigEntries entries = parse_config(*text).entries;
  bytes_ += text->size();
  for (const ConfigEntry& entry : entries) bytes_ += entry.key.size();
  if (bytes_ > max_config_bytes) return too_large("git's config files here hold more than 16 MiB");
  if (std::ranges::none_of(entries, is_include)) return take(all, std::move(entries), directory, depth);
  // An include starts beside the name by which its file was reached, even if that is a link.
  const std::string beside = locate(directory, concat(name.substr(0, name.rfind('/') + 1), ".")).path;
  return take(all, std::move(entries), beside, depth);
}

Result<> ConfigFiles::take(ConfigEntries& all, ConfigEntries entries, const std::string& directory,
                           int depth) {
  for (ConfigEntry& entry : entries) {
    const bool follows = depth < max_include_depth && is_include(entry);
    const std::vector<std::string> included = follows ? paths_in(entry) : std::vector<std::string>{};
    all.push_back(std::move(entry));
    for (const std::string& name : included) CORDON_TRY(read_into(all, directory, name, depth + 1));
  }
  return {};
}

std::vector<std::string> ConfigFiles::paths_in(const ConfigEntry& entry) const {
  constexpr std::string_view optional_mark = ":(optional)";
  constexpr std::string_view prefix_mark = "%(prefix)/";
  std::vector<std::string> paths;
  for (const std::optional<std::string>& value : {entry.value, entry.older_value}) {
    std::string path = value.value_or("");
    if (path.starts_with(optional_mark)) {
      // Older versions take the mark for part of the name.
      paths.push_back(path);
      path.erase(0, optional_mark.size());
    }
    if (path.starts_with(prefix_mark)) {
      path.erase(0, prefix_mark.size());
      if (!base::is_absolute(path)) path = child_of(prefix_, path);
    } else if (path.starts_with('~')) {
      const std::size_t end = std::min(path.find('/'), path.size());
      const std::optional<std::string> home = home_of(path.substr(1, end - 1));
      path = home ? *home + path.substr(end) : "";
    }
    if (!path.empty()) paths.push_back(std::move(path));
  }
  return paths;
}

ConfigEntries entries_of(const std::string& path) {
  return parse_config(base::read_file(path, max_config_size).value_or("")).entries;
}

std::unexpected<Error> too_large(std::string_view what) {
  return fail(codes::usage, concat("cannot protect git's hooks and config: ", what,
                                   "; remove what does not belong, or set protect_git = false"));
}

}  // namespace cordon::policy::git
