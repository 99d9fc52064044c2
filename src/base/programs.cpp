#include "base/programs.hpp"

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::base {

std::string find_trusted_program(const std::string& name, const std::vector<std::string>& untrusted) {
  if (has_separator(name)) return resolved_or_same(name);
  const std::string search_path = variable("PATH").value_or("/usr/bin:/bin");
  const auto is_untrusted = [&](const std::string& path) { return is_within_any(path, untrusted); };
  for (const std::string_view directory : split(search_path, conventions.list_separator)) {
    if (!is_absolute(directory)) continue;
    const Result<ResolvedPath> found = resolve_path(child_of(directory, name));
    if (found && is_executable_file(found->path) && !is_untrusted(found->path) &&
        std::ranges::none_of(found->links, is_untrusted)) {
      if (name_of(found->path) == name) return found->path;
      // Snap, mise and BusyBox link many names to one program, which goes by the name that it was started as.
      if (const Result<ResolvedPath> place = resolve_path(std::string(directory)))
        return child_of(place->path, name);
    }
  }
  return "";
}

}  // namespace cordon::base
