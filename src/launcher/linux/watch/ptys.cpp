#include "launcher/linux/watch/ptys.hpp"

#include <sys/ioctl.h>
#include <sys/sysmacros.h>

namespace cordon::launcher {

std::optional<Descriptor> PtyBroker::open(const Resolved& target, int flags) {
  if (!target.object || !S_ISCHR(target.status.st_mode) || (flags & (O_EXCL | O_DIRECTORY)) != 0)
    return std::nullopt;
  const bool is_multiplexer = target.status.st_rdev == makedev(5, 2) && target.path.starts_with("/dev/");
  if (!is_multiplexer && !is_own(target)) return std::nullopt;

  const int harmless_flags = (flags & (O_ACCMODE | O_NONBLOCK | O_APPEND)) | O_NOCTTY | O_CLOEXEC;
  Descriptor opened(::open(magic_link(target.object.get()).c_str(), harmless_flags));
  unsigned number = 0;
  if (opened && is_multiplexer && ioctl(opened.get(), TIOCGPTN, &number) == 0) {
    std::ignore = is_own(target);
    if (Descriptor terminal = pin_exactly("/dev/pts/" + std::to_string(number)))
      terminals_.push_back(std::move(terminal));
  }
  return opened;
}

bool PtyBroker::is_own(const Resolved& target) {
  bool found = false;
  // A pty's node is unlinked when it is closed, and its number may then go to someone else.
  std::erase_if(terminals_, [&](const Descriptor& terminal) {
    const std::optional<struct stat> status = status_of(terminal.get());
    if (!status || status->st_nlink == 0) return true;
    found = found || is_same_file(*status, target.status);
    return false;
  });
  return found;
}

}  // namespace cordon::launcher
