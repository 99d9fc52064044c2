#include "launcher/linux/confine/apparmor.hpp"

namespace cordon::launcher {

Result<> leave_apparmor_profile(int proc) {
  const char* const label = "self/attr/apparmor/current";
  const Descriptor current(openat(proc, label, O_RDONLY | O_CLOEXEC));
  // Only a /proc that shows this process can tell that the kernel has no AppArmor.
  if (!current && errno == ENOENT && pin(proc, "self/stat")) return {};
  std::string name(PATH_MAX, '\0');
  const ssize_t length = current ? read(current.get(), name.data(), name.size()) : -1;
  // So says a kernel that has AppArmor, but has not turned it on.
  if (length < 0 && errno == EINVAL) return {};
  CORDON_TRY(check(length, "read AppArmor's label in /proc"));
  name.resize(length);
  // Stacked with another profile, it allows no more than that one does.
  if (!name.starts_with(protocol::apparmor_profile_prefix) || !name.ends_with(" (unconfined)\n")) return {};
  const Descriptor change(openat(proc, label, O_WRONLY | O_CLOEXEC));
  if (change && base::write_all(change.get(), "changeprofile unconfined")) return {};
  return base::system_failure("leave the launcher's AppArmor profile");
}

}  // namespace cordon::launcher
