#pragma once

#include <string>

// Why this host lacks a part of Linux that cordon uses, and what mends that.

namespace cordon::sandbox {

struct HostTraits {
  [[nodiscard]] static HostTraits find();

  bool apparmor_restricts = false;
  bool is_container = false;
  bool is_gvisor = false;
  bool is_wsl2 = false;
};

struct HostFault {
  std::string why;
  std::string fix;
};

/// `reason` is what the probe said. `why` is empty if nothing about the host explains it.
[[nodiscard]] HostFault fault_of_namespaces(const std::string& reason, const std::string& launcher);
/// Returns 0 or an errno.
[[nodiscard]] int try_to_add_a_listener();
[[nodiscard]] HostFault fault_of_the_watch();
/// For a Landlock that is absent, or too old.
[[nodiscard]] HostFault fault_of_landlock();

/// Also the name of its file. Each installed launcher has a profile of its own.
[[nodiscard]] std::string apparmor_profile_name(const std::string& launcher);

}  // namespace cordon::sandbox
