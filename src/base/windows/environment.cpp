#include "base/environment.hpp"

#include "base/conventions.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "base/windows/file.hpp"
#include "base/windows/pure/command_line.hpp"

namespace cordon::base {
namespace {

std::optional<std::string> directory_named_by(const char* name) {
  const Result<std::string> path = win::tidy(variable(name).value_or(""));
  return path ? std::optional(*path) : std::nullopt;
}

}  // namespace

// The temp directory would need an entry on every file that any program has left there.
const Conventions conventions{
    .list_separator = ';', .program_suffix = ".exe", .shares_temp = false, .folds_variables = true};

std::vector<std::string> system_program_directories() {
  return {win::system_directory(), neutral_directory()};
}

std::string neutral_directory() {
  return win::fetch_text(GetSystemWindowsDirectoryW);
}

// What `main` is given has been through a legacy code page.
std::vector<std::string> program_arguments(int /*argc*/, char** /*argv*/) {
  const std::vector<std::string> words = win::split_command_line(win::narrow(GetCommandLineW()));
  return {words.begin() + 1, words.end()};
}

std::optional<std::string> variable(const char* name) {
  const std::wstring wide = win::widen(name);
  std::string value = win::fetch_text(
      [&](wchar_t* buffer, DWORD size) { return GetEnvironmentVariableW(wide.c_str(), buffer, size); });
  if (value.empty()) return std::nullopt;
  return value;
}

std::vector<std::string> environment() {
  std::vector<std::string> entries;
  const std::unique_ptr<wchar_t, decltype(&FreeEnvironmentStringsW)> block(GetEnvironmentStringsW(),
                                                                           FreeEnvironmentStringsW);
  for (const wchar_t* entry = block.get(); entry != nullptr && *entry != L'\0'; entry += wcslen(entry) + 1) {
    // Those that start with `=` are cmd.exe's notes of its directories.
    if (*entry == L'=') continue;
    std::string& text = entries.emplace_back(win::narrow(entry));
    if (ascii_lower(text).starts_with("path=")) text.replace(0, 4, "PATH");
  }
  return entries;
}

std::optional<std::string> home_directory() {
  return directory_named_by("USERPROFILE");
}

std::optional<std::string> xdg_directory(const char* name, std::string_view fallback) {
  if (std::optional<std::string> set = directory_named_by(name)) return set;
  const std::optional<std::string> home = home_directory();
  return home ? std::optional(child_of(*home, fallback)) : std::nullopt;
}

Result<std::string> expand_home(std::string_view path) {
  if (path != "~" && !path.starts_with("~/") && !path.starts_with("~\\")) return std::string(path);
  const std::optional<std::string> home = home_directory();
  if (!home) return fail(codes::usage, concat("cannot expand ", quote(path), ": USERPROFILE is not set"));
  return path == "~" ? *home : child_of(*home, path.substr(2));
}

Result<std::string> own_executable() {
  const std::string path =
      win::fetch_text([](wchar_t* buffer, DWORD size) { return GetModuleFileNameW(nullptr, buffer, size); });
  if (path.empty()) return win::failure("find this program");
  const Result<ResolvedPath> resolved = resolve_path(path);
  return resolved ? resolved->path : path;
}

std::vector<std::string> host_temp_directories() {
  return {};
}

std::string system_temp_area() {
  return child_of(neutral_directory(), "Temp");
}

std::string temp_area() {
  return win::temp_root().value_or(system_temp_area());
}

}  // namespace cordon::base
