#include "execution/sandbox/native_backends.hpp"

#include "base/files.hpp"

namespace cordon::sandbox {
namespace {

bool setting_is(const char* name, const char* value) {
  return base::read_file(std::string("/proc/sys/") + name, 64).value_or("") == std::string(value) + "\n";
}

std::string fix_for_namespaces() {
  if (setting_is("kernel/apparmor_restrict_unprivileged_userns", "1")) {
    return "AppArmor restricts user namespaces: install bubblewrap, or give cordon and cordon-launch a "
           "profile with the userns rule";
  }
  if (setting_is("user/max_user_namespaces", "0")) return "raise the sysctl user.max_user_namespaces above 0";
  if (setting_is("kernel/unprivileged_userns_clone", "0"))
    return "set the sysctl kernel.unprivileged_userns_clone to 1";
  return "it needs Linux 5.12 and the right to create user namespaces and mount /proc; containers and other "
         "sandboxes usually forbid that, and there the landlock backend serves";
}

}  // namespace

std::vector<protocol::Backend> native_chain() {
  return {protocol::Backend::namespaces, protocol::Backend::bwrap, protocol::Backend::landlock};
}

std::string fix_for(protocol::Backend backend, const std::string& reason) {
  if (reason.contains("cordon-launch"))
    return "keep cordon and cordon-launch, of one version, in the same directory";
  if (reason.contains("not ready after")) return "find what stalls it, or raise probe_timeout in the config";
  if (backend == protocol::Backend::landlock) {
    return "it needs Linux 5.13 with landlock in the lsm= boot parameter, and a container profile that "
           "allows it";
  }
  if (backend == protocol::Backend::bwrap &&
      (reason.contains("not installed") || reason.contains("cannot start"))) {
    return "install bubblewrap (apt install bubblewrap), or name it with `bwrap` in the config";
  }
  return fix_for_namespaces();
}

}  // namespace cordon::sandbox
