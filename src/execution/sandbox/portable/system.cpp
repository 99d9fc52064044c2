#include "execution/sandbox/system.hpp"

#include <dlfcn.h>

#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/portable/seatbelt_program.hpp"
#include "execution/sandbox/own_library.hpp"

namespace cordon::sandbox {

std::vector<protocol::Backend> system_chain() {
  if (base::seatbelt_program().empty()) return {};
  return {protocol::Backend::seatbelt};
}

std::string fix_for(protocol::Backend /*backend*/, const std::string& reason) {
  if (reason.contains("cordon-launch"))
    return "keep cordon and cordon-launch, of one version, in the same directory";
  if (reason.contains("not ready after")) return "find what stalls it, or raise probe_timeout in the config";
  if (reason.contains("sandbox_apply"))
    return "Seatbelt sandboxes do not nest: start cordon outside this one";
  return "it needs a working /usr/bin/sandbox-exec, and a writable /var/tmp or temp directory";
}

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
