#include "execution/sandbox/linux/host_faults.hpp"

#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <thread>

#include "base/descriptor.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "launcher/protocol/backend.hpp"

namespace cordon::sandbox {
namespace {

constexpr const char* leave_gvisor = "use the host's own kernel: docker run --runtime=runc ...";

std::string kernel_says(const std::string& path) {
  return base::read_file(path, 1024).value_or("");
}

std::string get_a_newer_kernel(const HostTraits& host, std::string_view version) {
  if (host.is_wsl2) return "wsl.exe --update";
  return base::concat("boot Linux ", version, " or later",
                      host.is_container ? " on the container's host" : "");
}

std::string load_the_apparmor_profile(const std::string& launcher) {
  const std::string file = "/etc/apparmor.d/" + apparmor_profile_name(launcher);
  return base::concat(base::shell_word(base::own_executable().value_or("cordon")),
                      " doctor --apparmor-profile | sudo sh -c 'cat >", file, " && apparmor_parser -r ", file,
                      "'");
}

}  // namespace

HostTraits HostTraits::find() {
  const std::string version = kernel_says("/proc/version");
  // systemd counts WSL among the containers.
  const std::string manager = kernel_says("/run/systemd/container");
  return {
      .apparmor_restricts = kernel_says("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1\n",
      .is_container = base::is_regular_file("/.dockerenv") || base::is_regular_file("/run/.containerenv") ||
                      base::variable("KUBERNETES_SERVICE_HOST") || (!manager.empty() && manager != "wsl\n"),
      // It has always given this made-up time of its build.
      .is_gvisor = version.contains("gvisor") || version.contains("Sun Jan 10 15:06:54 PST 2016"),
      .is_wsl2 = version.contains("microsoft-standard")};
}

std::string apparmor_profile_name(const std::string& launcher) {
  std::string directory = base::parent_of(launcher);
  std::ranges::replace_if(directory, [](unsigned char each) { return std::isalnum(each) == 0; }, '-');
  constexpr std::size_t max_length = 40;
  return base::concat(protocol::apparmor_profile_prefix,
                      directory.size() > max_length ? "-" + base::stable_digest(launcher) : directory);
}

HostFault fault_of_namespaces(const std::string& reason, const std::string& launcher) {
  const HostTraits host = HostTraits::find();
  if (kernel_says("/proc/sys/user/max_user_namespaces") == "0\n")
    return {"user namespaces are turned off", "sudo sysctl user.max_user_namespaces=10000"};
  if (kernel_says("/proc/sys/kernel/unprivileged_userns_clone") == "0\n")
    return {"only root may create user namespaces", "sudo sysctl kernel.unprivileged_userns_clone=1"};
  if (host.is_gvisor) return {"gVisor lacks some of the calls that build the mounts", leave_gvisor};
  if (host.is_container) {
    return {
        "the container's profile forbids namespaces or mounts",
        "give up much of the container's own isolation, with: docker run --security-opt seccomp=unconfined "
        "--security-opt apparmor=unconfined --security-opt systempaths=unconfined ..."};
  }
  if (reason.contains("forbids mounts"))
    return {"a sandbox around this one forbids mounts", "start cordon outside that sandbox"};
  if (host.apparmor_restricts) {
    return {"AppArmor gives user namespaces only to programs with a profile, which bubblewrap may lack too",
            load_the_apparmor_profile(launcher)};
  }
  return {"", "it needs Linux 5.12, and the right to create user namespaces and mount /proc"};
}

// A filter belongs to its thread, and so goes with it.
int try_to_add_a_listener() {
  int error = 0;
  std::thread([&] {
    sock_filter allow_all{BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW};
    const sock_fprog filter{1, &allow_all};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    const base::Descriptor listener(
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter));
    error = listener ? 0 : errno;
  }).join();
  return error;
}

HostFault fault_of_the_watch() {
  const HostTraits host = HostTraits::find();
  const int error = try_to_add_a_listener();
  if (error == EBUSY && host.is_wsl2) {
    return {"a process can have one seccomp listener, and with mirrored networking WSL holds it",
            "set networkingMode=nat in %UserProfile%\\.wslconfig, then: wsl.exe --shutdown"};
  }
  if (error == EBUSY) {
    return {base::concat("a process can have one seccomp listener, and ",
                         host.is_container ? "the container's runtime, " : "",
                         "another cordon or another sandbox around this one holds it"),
            "start cordon outside that, or give the outer cordon --no-watch"};
  }
  if (host.is_gvisor) return {"gVisor has no seccomp listeners", leave_gvisor};
  if (error != 0 && error != EINVAL)
    return {"seccomp is refused here: " + base::describe_errno(error),
            "allow seccomp(2) in the sandbox around this one"};
  return {"this kernel's seccomp listeners are absent or too old", get_a_newer_kernel(host, "5.9")};
}

HostFault fault_of_landlock() {
  const HostTraits host = HostTraits::find();
  if (host.is_gvisor) return {"gVisor has no Landlock", leave_gvisor};
  const long abi = syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (abi > 0) {
    return {base::concat("this kernel's Landlock, of ABI ", std::to_string(abi), ", is too old"),
            get_a_newer_kernel(host, "6.7")};
  }
  if (errno == EOPNOTSUPP)
    return {"Landlock was left out at boot", "add landlock to the kernel's lsm= parameter, and reboot"};
  if (host.is_container) {
    return {"the kernel lacks Landlock, or the container's profile forbids it",
            "use Docker 23 or later, on Linux 5.13 or later"};
  }
  return {"this kernel has no Landlock", get_a_newer_kernel(host, "5.13")};
}

}  // namespace cordon::sandbox
