#include "launcher/windows/find_program.hpp"

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::launcher {
namespace {

std::optional<std::string> with_suffix(const std::string& path) {
  for (const char* suffix : {"", ".com", ".exe", ".bat", ".cmd"}) {
    if (base::is_executable_file(path + suffix)) return path + suffix;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_program(const std::string& name) {
  if (base::has_separator(name)) {
    std::optional<std::string> found = with_suffix(name);
    // Starting it will say why it is no program.
    if (!found && base::exists(name)) return name;
    return found;
  }
  std::string search_path = base::variable("PATH").value_or("");
  std::erase(search_path, '"');
  for (const std::string_view directory : base::split(search_path, ';')) {
    if (!base::is_absolute(directory)) continue;
    if (std::optional<std::string> found = with_suffix(base::child_of(directory, name))) return found;
  }
  return std::nullopt;
}

}  // namespace cordon::launcher
