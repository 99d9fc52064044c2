#include <dlfcn.h>

#include "base/environment.hpp"
#include "base/path.hpp"
#include "execution/sandbox/programs.hpp"

namespace cordon::sandbox {

std::optional<std::string> own_library() {
  static const char marker = 0;
  Dl_info symbol{};
  if (dladdr(&marker, &symbol) == 0 || symbol.dli_fname == nullptr) return std::nullopt;
  // A relative name started at a directory that may no longer be the current one.
  if (!base::is_absolute(symbol.dli_fname)) return std::nullopt;
  const Result<base::ResolvedPath> module = base::resolve_path(symbol.dli_fname);
  if (!module || module->path == base::own_executable().value_or("")) return std::nullopt;
  return module->path;
}

}  // namespace cordon::sandbox
