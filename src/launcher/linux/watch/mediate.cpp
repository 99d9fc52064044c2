#include "launcher/linux/watch/mediate.hpp"

#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include <algorithm>

#include "base/path.hpp"
#include "launcher/linux/watch/own_failure.hpp"

namespace cordon::launcher {
namespace {

constexpr std::size_t max_remembered_mounts = 64;

std::optional<std::uint64_t> mount_of(int descriptor) {
  struct statx status{};
  if (!looked_up(statx(descriptor, "", AT_EMPTY_PATH, STATX_MNT_ID, &status) == 0) ||
      (status.stx_mask & STATX_MNT_ID) == 0) {
    return std::nullopt;
  }
  return status.stx_mnt_id;
}

long set_flags(const Call& call, const Resolved& target) {
  // On a device, the same number could mean anything to its driver.
  if (!S_ISREG(target.status.st_mode) && !S_ISDIR(target.status.st_mode)) {
    errno = ENOTTY;
    return -1;
  }
  std::string argument = call.bytes;
  argument.resize(std::max(argument.size(), sizeof(long)));
  if (target.is_same_description) return ioctl(target.object.get(), call.number, argument.data());
  const Descriptor opened(open(magic_link(target.object.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return opened ? ioctl(opened.get(), call.number, argument.data()) : -1;
}

long change(const Call& call, const Resolved& target) {
  const int object = target.object.get();
  const bool open = target.is_same_description;
  // Following this link ends at the object, even if the object is itself a link.
  const std::string link = magic_link(object);
  const char* const name = call.attribute.c_str();
  const timespec* const times = call.times ? call.times->data() : nullptr;
  switch (call.action) {
    case Action::truncate:
      return truncate(link.c_str(), call.number);
    case Action::chmod:
      if (!open && S_ISLNK(target.status.st_mode)) break;
      return open ? fchmod(object, call.number) : chmod(link.c_str(), call.number);
    case Action::chown:
      return open ? fchown(object, call.user, call.group)
                  : fchownat(object, "", call.user, call.group, AT_EMPTY_PATH);
    case Action::utimensat:
      return open ? futimens(object, times) : utimensat(object, "", times, AT_EMPTY_PATH);
    case Action::set_attribute:
      return open ? fsetxattr(object, name, call.bytes.data(), call.bytes.size(), call.flags)
                  : setxattr(link.c_str(), name, call.bytes.data(), call.bytes.size(), call.flags);
    case Action::remove_attribute:
      return open ? fremovexattr(object, name) : removexattr(link.c_str(), name);
    case Action::set_file_flags:
      return syscall(file_setattr_number, AT_FDCWD, link.c_str(), call.bytes.data(), call.bytes.size(), 0);
    case Action::ioctl:
      return set_flags(call, target);
    default:
      break;
  }
  errno = EOPNOTSUPP;
  return -1;
}

}  // namespace

bool Mediator::may_change(const Resolved& target) {
  if (!target.path.starts_with('/'))
    return target.path.starts_with("pipe:") || target.path.starts_with("socket:");
  // A file with no name left, such as a memfd, is nowhere. Some filesystems report 0 links for everything.
  if (target.status.st_nlink == 0 && S_ISREG(target.status.st_mode) && target.path.ends_with(" (deleted)"))
    return true;
  return paths_.may_write(target.path, Effect::modify).allowed && is_in_this_namespace(target);
}

// The path of a descriptor that was passed in from another mount namespace says nothing about ours.
bool Mediator::is_in_this_namespace(const Resolved& target) {
  const std::optional<std::uint64_t> mount = mount_of(target.object.get());
  if (std::ranges::any_of(own_mounts_, [&](const auto& known) { return known.first == mount; })) return true;

  for (std::string path = target.path; paths_.may_write(path, Effect::modify).allowed;
       path = base::parent_of(path)) {
    Descriptor named =
        looked_up(open_resolving(AT_FDCWD, path.c_str(), O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS));
    const std::optional<struct stat> status = named ? required(status_of(named.get())) : std::nullopt;
    if (status && S_ISDIR(status->st_mode) && mount && mount == mount_of(named.get())) {
      if (own_mounts_.size() < max_remembered_mounts) own_mounts_.emplace_back(*mount, std::move(named));
      return true;
    }
    if (status && is_same_file(*status, target.status)) return true;
    if (path == "/") break;
  }
  return false;
}

int Mediator::perform(const Call& call, const Resolved& target) {
  return change(call, target) < 0 ? errno : 0;
}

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
    Descriptor terminal = looked_up(pin_exactly("/dev/pts/" + std::to_string(number)));
    const std::scoped_lock lock(mutex_);
    if (terminal) terminals_.push_back(std::move(terminal));
  }
  return opened;
}

bool PtyBroker::is_own(const Resolved& target) {
  const std::scoped_lock lock(mutex_);
  bool found = false;
  // A pty's node is unlinked when it is closed, and its number may then go to someone else.
  std::erase_if(terminals_, [&](const Descriptor& terminal) {
    const std::optional<struct stat> status = required(status_of(terminal.get()));
    if (!status || status->st_nlink == 0) return true;
    found = found || is_same_file(*status, target.status);
    return false;
  });
  return found;
}

}  // namespace cordon::launcher
