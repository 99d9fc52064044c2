#include "execution/sandbox/native_backends.hpp"

namespace cordon::sandbox {

std::vector<protocol::Backend> native_chain() {
  return {protocol::Backend::windows_acl};
}

std::string fix_for(protocol::Backend /*backend*/, const std::string& reason,
                    const std::string& /*launcher*/) {
  if (reason.contains("cordon-launch"))
    return "keep cordon.exe and cordon-launch.exe, of one version, in the same directory";
  return "it needs Windows 10 or later, which Wine is not, and a temp directory on NTFS or ReFS; it cannot "
         "start inside another restricted token";
}

}  // namespace cordon::sandbox
