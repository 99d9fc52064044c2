#include "base/environment.hpp"

#include <unistd.h>

#include <cstdlib>

#include "base/conventions.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/posix/platform.hpp"
#include "base/text.hpp"

namespace cordon::base {

// A static program cannot load name-service modules, so only the local file is consulted.
std::optional<std::string> home_in_password_file() {
  const std::string accounts = read_file("/etc/passwd", 16 << 20).value_or("");
  const std::string user = std::to_string(getuid());
  for (const std::string_view line : split(accounts, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 6 || fields[2] != user) continue;
    if (const std::string_view home = fields[fields.size() - 2]; home.starts_with('/'))
      return std::string(home);
  }
  return std::nullopt;
}

std::optional<std::string> variable(const char* name) {
  const char* const value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::vector<std::string> environment() {
  std::vector<std::string> entries;
  for (char** entry = raw_environment(); entry != nullptr && *entry != nullptr; ++entry)
    entries.emplace_back(*entry);
  return entries;
}

std::optional<std::string> home_directory() {
  std::optional<std::string> home = variable("HOME");
  return home && home->starts_with('/') ? home : home_in_password_file();
}

std::optional<std::string> xdg_directory(const char* name, std::string_view fallback) {
  if (std::optional<std::string> set = variable(name); set && set->starts_with('/')) return set;
  const std::optional<std::string> home = home_directory();
  return home ? std::optional(child_of(*home, fallback)) : std::nullopt;
}

Result<std::string> expand_home(std::string_view path) {
  if (path != "~" && !path.starts_with("~/")) return std::string(path);
  const std::optional<std::string> home = home_directory();
  if (!home) return fail(codes::usage, concat("cannot expand ", quote(path), ": HOME is not set"));
  return concat(*home, path.substr(1));
}

std::vector<std::string> system_program_directories() {
  return {"/usr/local/bin", "/usr/bin", "/bin"};
}

std::string neutral_directory() {
  return "/";
}

std::vector<std::string> program_arguments(int argc, char** argv) {
  return {argv + 1, argv + argc};
}

std::string system_temp_area() {
  return resolved_or_same("/tmp");
}

std::string temp_area() {
  const std::string named = variable("TMPDIR").value_or("");
  const Result<ResolvedPath> resolved = resolve_path(named);
  const bool usable = named.starts_with('/') && resolved && resolved->kind == FileKind::directory;
  return usable ? resolved->path : system_temp_area();
}

}  // namespace cordon::base
