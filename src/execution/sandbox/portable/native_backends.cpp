#include "execution/sandbox/native_backends.hpp"

#include "base/portable/seatbelt_program.hpp"

namespace cordon::sandbox {

std::vector<protocol::Backend> native_chain() {
  if (base::seatbelt_program().empty()) return {};
  return {protocol::Backend::seatbelt};
}

std::string fix_for(protocol::Backend /*backend*/, const std::string& reason,
                    const std::string& /*launcher*/) {
  if (reason.contains("cordon-launch"))
    return "keep cordon and cordon-launch, of one version, in the same directory";
  if (reason.contains("not ready after")) return "find what stalls it, or raise probe_timeout in the config";
  if (reason.contains("sandbox_apply"))
    return "Seatbelt sandboxes do not nest: start cordon outside this one";
  return "it needs a working /usr/bin/sandbox-exec, and a writable /var/tmp or temp directory";
}

}  // namespace cordon::sandbox
