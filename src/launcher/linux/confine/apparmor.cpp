#include "launcher/linux/confine/apparmor.hpp"

#include "base/files.hpp"

namespace cordon::launcher {

Result<> leave_apparmor_profile(int proc) {
  const char* const label = "self/attr/apparmor/current";
  const Descriptor current(openat(proc, label, O_RDONLY | O_CLOEXEC));
  if (!current)
    return errno == ENOENT || proc < 0 ? Result<>() : base::system_failure("read AppArmor's label");
  const std::string name = base::read_all(current.get(), PATH_MAX).value_or("");
  // Stacked with another profile, it allows no more than that one does.
  if (!name.starts_with(protocol::apparmor_profile_prefix) || !name.ends_with(" (unconfined)\n")) return {};
  const Descriptor change(openat(proc, label, O_WRONLY | O_CLOEXEC));
  if (change && base::write_all(change.get(), "changeprofile unconfined")) return {};
  return base::system_failure("leave the launcher's AppArmor profile");
}

}  // namespace cordon::launcher
