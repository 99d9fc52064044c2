#include "execution/sandbox/native_backends.hpp"

#include "execution/sandbox/linux/host_faults.hpp"

namespace cordon::sandbox {

std::vector<protocol::Backend> native_chain() {
  return {protocol::Backend::namespaces, protocol::Backend::bwrap, protocol::Backend::landlock};
}

std::string fix_for(protocol::Backend backend, const std::string& reason, const std::string& launcher) {
  if (reason.contains("cordon-launch"))
    return "keep cordon and cordon-launch, of one version, in the same directory";
  if (reason.contains("not ready after")) return "find what stalls it, or raise probe_timeout in the config";
  if (backend == protocol::Backend::landlock) {
    return reason.contains("/proc") ? "mount this PID namespace's /proc" : fault_of_landlock().fix;
  }
  const HostFault fault = fault_of_namespaces(reason, launcher);
  if (backend != protocol::Backend::bwrap) return fault.fix;
  if (!fault.why.empty())
    return "use the namespace backend instead, since this host restricts bubblewrap too";
  return reason.contains("not installed") || reason.contains("cannot start")
             ? "install bubblewrap (apt install bubblewrap), or name it with `bwrap` in the config"
             : fault.fix;
}

}  // namespace cordon::sandbox
