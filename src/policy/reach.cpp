#include "policy/reach.hpp"

#include <algorithm>

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"

namespace cordon::policy {
namespace {

/// Variables that make a loader, shell or interpreter run code from a place that they name.
constexpr std::string_view code_variables[] = {"LD_*",
                                               "DYLD_*",
                                               "BASH_FUNC_*",
                                               "PYTHON*",
                                               "PERL*",
                                               "RUBY*",
                                               "LUA_*",
                                               "GEM_*",
                                               "BASH_ENV",
                                               "ENV",
                                               "ZDOTDIR",
                                               "CDPATH",
                                               "GCONV_PATH",
                                               "NODE_PATH",
                                               "NODE_OPTIONS",
                                               "CLASSPATH",
                                               "JAVA_TOOL_OPTIONS",
                                               "PSModulePath",
                                               "DOTNET_STARTUP_HOOKS"};
constexpr std::string_view place_variables[] = {"PATH", "PWD", "OLDPWD"};

/// With its variables' values, and without its quotes.
std::string expanded(std::string_view line) {
  constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
  std::string text;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '$') {
      const std::size_t start = at + (line.substr(at).starts_with("${") ? 2 : 1);
      const std::size_t end = std::min(line.find_first_not_of(letters, start), line.size());
      text += base::variable(std::string(line.substr(start, end - start)).c_str()).value_or("");
      at = line.substr(end).starts_with('}') ? end : end - 1;
    } else if (!std::string_view("\"'\\").contains(line[at])) {
      text += line[at];
    }
  }
  return text;
}

}  // namespace

Reach Reach::of_any_target() {
  Reach reach;
  reach.roots_ = base::host_temp_directories();
  base::append(reach.roots_, {base::temp_area(), "/dev/shm"});
  const Result<base::ResolvedPath> home = base::resolve_path(base::home_directory().value_or("/"));
  const std::string here = base::current_directory().value_or("/");
  for (std::string above = here; !base::is_root(above) && !(home && base::is_within(home->path, above));
       above = base::parent_of(above)) {
    if (above == here || base::exists(base::child_of(above, ".git"))) reach.roots_.push_back(above);
  }
  return reach;
}

Result<Reach> Reach::of(Policy policy) {
  policy.mode = Mode::workspace_write;
  policy.temp = TempArea::shared;
  policy.trusted.clear();
  policy.guards = {.protect_git = policy.guards.protect_git};
  Reach reach;
  if (!policy.target.empty()) {
    // The target's paths may be this machine's too, mounted under the same names.
    reach = of_any_target();
    reach.roots_.push_back(policy.workspace);
    base::append(reach.roots_, policy.write);
    base::append(reach.roots_, policy.standing_write);
    return reach;
  }
  if (!policy.cache_home.empty()) {
    reach.roots_.push_back(CORDON_TRY(base::resolve_path(std::exchange(policy.cache_home, ""))).path);
  }
  const ConfinedPolicy confined = CORDON_TRY(ConfinedPolicy::from(std::move(policy)));
  for (const PathRule& root : confined.writable_roots()) reach.roots_.push_back(root.path);
  return reach;
}

bool Reach::redirects(std::string_view path) const {
  const Result<base::ResolvedPath> resolved = base::resolve_path(path);
  return !base::is_absolute(path) || !resolved ||
         std::ranges::any_of(resolved->links,
                             [&](const std::string& link) { return base::is_within_any(link, roots_); });
}

bool Reach::covers(std::string_view path) const {
  const Result<base::ResolvedPath> resolved = base::resolve_path(path);
  return !resolved || base::is_within_any(resolved->path, roots_) || redirects(path);
}

std::optional<std::string> Reach::covered_in(std::string_view line) const {
  constexpr std::string_view breaks = " \t\n;|&()<>`=:,!";
  constexpr std::size_t max_script_bytes = 1 << 20;
  const auto is_exposed = [&](const std::string& path) {
    if (path == "/dev/null") return false;
    return covers(path) || (base::is_executable_file(path) &&
                            !check_interpreter(base::read_file(path, max_script_bytes).value_or("")));
  };
  const std::string search_path = base::variable("PATH").value_or("");
  const std::string text = expanded(line) + " ";
  for (std::size_t start = text.find_first_not_of(breaks); start != std::string::npos;
       start = text.find_first_not_of(breaks, text.find_first_of(breaks, start))) {
    std::size_t end = text.find_first_of(breaks, start);
    if (const std::string word = text.substr(start, end - start); !word.contains('/')) {
      for (const std::string_view directory : base::split(search_path, base::conventions.list_separator)) {
        std::string path = base::child_of(directory, word);
        if (base::is_executable_file(path) && !covers(directory) && is_exposed(path)) return path;
      }
      continue;
    }
    // The quotes are gone, so a path may end at any later break.
    for (; end != std::string::npos; end = text.find_first_of(breaks, end + 1)) {
      std::string path = base::expand_home(text.substr(start, end - start)).value_or("");
      if (base::is_absolute(path) && is_exposed(path)) return path;
    }
  }
  return std::nullopt;
}

std::vector<std::string> Reach::environment_for(const std::string& program) const {
  std::vector<std::string> entries = base::environment();
  std::erase_if(entries, [](std::string_view entry) {
    const std::string_view name = entry.substr(0, entry.find('='));
    return base::is_variable_among(name, code_variables) || base::is_variable_among(name, place_variables);
  });
  std::vector<std::string> directories;
  const std::string search_path = base::variable("PATH").value_or("");
  for (const std::string_view directory : base::split(search_path, base::conventions.list_separator)) {
    if (!covers(directory)) directories.emplace_back(directory);
  }
  if (directories.empty()) directories = base::system_program_directories();
  entries.push_back("PATH=" + base::join(directories, {&base::conventions.list_separator, 1}));
  // Python would import from the script's own directory, and from the user's.
  if (covers(program)) entries.emplace_back("PYTHONSAFEPATH=1");
  if (covers(base::home_directory().value_or("/"))) entries.emplace_back("PYTHONNOUSERSITE=1");
  return entries;
}

Result<> Reach::check_interpreter(std::string start) const {
  if (!start.starts_with("#!")) return {};
  start = start.substr(2, start.find('\n') - 2);
  std::ranges::replace(start, '\t', ' ');
  for (const std::string_view word : base::split(start, ' ')) {
    if (word.contains('/') && covers(word))
      return fail(codes::usage,
                  base::concat("it is run by ", base::quote(word), ", which commands can change"));
  }
  return {};
}

}  // namespace cordon::policy
