#include "launcher/linux/watch/executor.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#include <csignal>
#include <cstdio>

#include "base/path.hpp"

namespace cordon::launcher {
namespace {

constexpr int lease_patience_ms = 1000;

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

long change_object(const Call& call, const Resolved& target) {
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

/// Keeps a final slash, which asks for a directory.
std::string name_in_parent(const Name& name, const Resolved& found) {
  return std::string(base::name_of(found.path)) + (name.path.ends_with('/') ? "/" : "");
}

/// The umask belongs to the process, so one worker at a time takes on a caller's. The owner's part is applied
/// by hand, since other threads are making the undo store's files.
long make_with_umask(const Call& call, int directory, const char* name, mode_t mask) {
  static std::mutex borrowing;
  const std::scoped_lock lock(borrowing);
  const mode_t own = umask(mask & ~S_IRWXU);
  const mode_t mode = call.mode & ~(mask & S_IRWXU);
  const long result = call.action == Action::mkdir ? mkdirat(directory, name, mode)
                      : call.action == Action::mknod
                          ? mknodat(directory, name, mode, 0)
                          : openat(directory, name, static_cast<int>(call.flags), mode);
  umask(own);
  return result;
}

long open_file(Call call, const Resolved& target, mode_t mask) {
  call.flags |= O_CLOEXEC;
  if (target.object && call.makes_unnamed_file())
    return make_with_umask(call, target.object.get(), ".", mask);
  if (target.object) {
    return open(magic_link(target.object.get()).c_str(),
                static_cast<int>(call.flags & ~(O_CREAT | O_EXCL | O_NOFOLLOW)), 0);
  }
  // Whatever has got the name since may be no regular file.
  call.flags |= O_EXCL;
  return make_with_umask(call, target.parent.get(), name_in_parent({}, target).c_str(), mask);
}

long change_name(const Call& call, const CallNames& names, mode_t mask) {
  const int directory = names.target.parent.get();
  const std::string name = name_in_parent(call.target, names.target);
  switch (call.action) {
    case Action::unlink:
    case Action::rmdir:
      return unlinkat(directory, name.c_str(), call.action == Action::rmdir ? AT_REMOVEDIR : 0);
    case Action::symlink:
      return symlinkat(call.bytes.c_str(), directory, name.c_str());
    case Action::rename:
      return renameat2(names.source.parent.get(), name_in_parent(call.source, names.source).c_str(),
                       directory, name.c_str(), call.flags);
    case Action::link:
      return linkat(AT_FDCWD, magic_link(names.source.object.get()).c_str(), directory, name.c_str(),
                    AT_SYMLINK_FOLLOW);
    case Action::mkdir:
    case Action::mknod:
      return make_with_umask(call, directory, name.c_str(), mask);
    default:
      errno = EOPNOTSUPP;
      return -1;
  }
}

/// Goes by the text of `path`, which has been checked. Invalid unless that still leads to the same inode.
Descriptor find_again(int root, const std::string& path, dev_t device, ino_t inode) {
  Descriptor found =
      open_resolving(root, ("." + path).c_str(), O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH);
  const std::optional<struct stat> status = status_of(found.get());
  return status && status->st_dev == device && status->st_ino == inode ? std::move(found) : Descriptor();
}

Resolved find_object(int root, const Resolved& seen) {
  return {.object = find_again(root, seen.path, seen.status.st_dev, seen.status.st_ino),
          .status = seen.status};
}

Resolved find_name(int root, const protocol::PinnedName& name) {
  if (name.path.empty()) return {};
  return {.path = name.path, .parent = find_again(root, base::parent_of(name.path), name.device, name.inode)};
}

/// `rmdir("a/.")` leads the watch to a name that the kernel would not act on.
bool is_last_component(const Name& name, const Resolved& found) {
  const std::string_view text = std::string_view(name.path).substr(0, name.path.find_last_not_of('/') + 1);
  return found.parent && text.substr(text.rfind('/') + 1) == base::name_of(found.path);
}

Descriptor open_by_name(const Resolved& name, int access) {
  return Descriptor(openat(name.parent.get(), name_in_parent({}, name).c_str(),
                           access | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

bool remove_file(const Resolved& name) {
  return unlinkat(name.parent.get(), name_in_parent({}, name).c_str(), 0) == 0;
}

bool create_with(const Resolved& name, std::string_view contents, mode_t mode) {
  const Descriptor file(
      open_file({.action = Action::open, .flags = O_WRONLY | O_CREAT, .mode = mode}, name, 0));
  if (!file) return false;
  if (base::write_all(file.get(), contents)) return true;
  remove_file(name);
  errno = ENOSPC;
  return false;
}

/// A new file under this name would detach the mount that protects the old one, in every sandbox. So the
/// bytes go into the old one, under a lease so that no reader sees a mixture of the two.
bool overwrite(const Resolved& name, const protocol::DelegatedCall& call) {
  const Descriptor file = open_by_name(name, O_RDWR);
  if (!file) return false;
  // It is granted only while nobody else has the file open, and makes whoever opens it wait.
  for (int waited_ms = 0; fcntl(file.get(), F_SETLEASE, F_WRLCK) != 0; ++waited_ms) {
    if (errno != EAGAIN || waited_ms == lease_patience_ms) return false;
    poll(nullptr, 0, 1);
  }
  const std::optional<struct stat> status = status_of(file.get());
  if (!status || status->st_nlink != 1 || base::read_all(file.get(), call.replaced.size()) != call.replaced) {
    errno = EBUSY;
    return false;
  }
  if (call.source.path.empty() && ((status->st_mode ^ call.mode) & S_IXUSR) != 0)
    fchmod(file.get(), call.mode);
  // Blank lines first claim the space, and then cover what is left of the old text.
  std::string padded = call.contents;
  padded.resize(std::max(padded.size(), call.replaced.size()), '\n');
  if (!base::write_all(file.get(), std::string(padded.size() - call.replaced.size(), '\n'))) {
    std::ignore = ftruncate(file.get(), std::ssize(call.replaced));
    errno = ENOSPC;
    return false;
  }
  return lseek(file.get(), 0, SEEK_SET) == 0 && base::write_all(file.get(), padded) &&
         ftruncate(file.get(), std::ssize(call.contents)) == 0;
}

/// Puts a copy in a file's place, which detaches the mounts on it.
bool uncover(const std::string& path) {
  const CallNames names{{.path = path, .parent = pin_exactly(base::parent_of(path))},
                        {.path = path + ".uncovered", .parent = pin_exactly(base::parent_of(path))}};
  const Descriptor file = open_by_name(names.target, O_RDONLY);
  const std::optional<struct stat> status = status_of(file.get());
  const Result<std::string> contents = base::read_all(file.get(), protocol::max_installed_size);
  return status && contents && create_with(names.source, *contents, status->st_mode & 0666) &&
         change_name({.action = Action::rename}, names, 0) == 0;
}

bool execute_delegated(const protocol::DelegatedCall& call) {
  using protocol::Operation;
  const Descriptor root = pin(AT_FDCWD, "/");
  const CallNames names{find_name(root.get(), call.target), find_name(root.get(), call.source)};
  errno = EBUSY;
  if (!names.target.parent || (!call.source.path.empty() && !names.source.parent)) return false;
  switch (call.operation) {
    case Operation::unlink:
      return remove_file(names.target);
    case Operation::rmdir:
      return change_name({.action = Action::rmdir}, names, 0) == 0;
    case Operation::rename:
      return change_name({.action = Action::rename, .flags = RENAME_NOREPLACE}, names, 0) == 0 &&
             std::ranges::all_of(call.uncover, uncover);
    case Operation::install:
      if (!(call.target_exists ? overwrite(names.target, call)
                               : create_with(names.target, call.contents, call.mode)))
        return false;
      remove_file(names.source);
      return true;
    default:
      return false;
  }
}

bool become_caller(const protocol::DelegatedCall& call) {
  // An ordinary user's command can have no other ids, and its capabilities count only in its own namespace.
  if (geteuid() != 0) return set_capabilities(0, 0);
  const Credentials theirs{call.user, call.group, call.groups,
                           (call.capabilities & file_capabilities) | capability(CAP_LEASE)};
  return theirs.adopt(effective_capabilities());
}

}  // namespace

Response execute(const Call& call, const CallNames& names, mode_t callers_umask) {
  if (call.action == Action::open)
    return Response::hand_in(Descriptor(open_file(call, names.target, callers_umask)), call.flags);
  const long result = changes_metadata(call.action) ? change_object(call, names.target)
                                                    : change_name(call, names, callers_umask);
  return {result < 0 ? errno : 0};
}

bool can_execute_on_host(const Call& call, const CallNames& names) {
  const Resolved& target = names.target;
  if (!base::is_tidy(target.path) || target.path.size() >= PATH_MAX - 1) return false;
  if (changes_metadata(call.action)) return static_cast<bool>(target.object);
  if (call.action == Action::open) {
    if (!target.object)
      return target.parent && (call.flags & O_CREAT) != 0 && !call.target.path.ends_with('/');
    // A descriptor of a directory would lead round the read-only view.
    if (call.makes_unnamed_file()) return S_ISDIR(target.status.st_mode);
    return S_ISREG(target.status.st_mode) && (call.flags & (O_WRONLY | O_RDWR | O_TRUNC)) != 0 &&
           (call.flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
  }
  if (call.action == Action::bind || !is_last_component(call.target, target)) return false;
  if (call.action == Action::mknod) return !S_ISCHR(call.mode) && !S_ISBLK(call.mode);
  if (!has_source(call.action)) return true;
  return base::is_tidy(names.source.path) &&
         (call.action == Action::link ? static_cast<bool>(names.source.object)
                                      : is_last_component(call.source, names.source));
}

std::optional<Response> execute_on_host(int host_root, const Call& call, const CallNames& names,
                                        mode_t callers_umask) {
  const auto& [target, source] = names;
  if (target.is_same_description && (fcntl(target.object.get(), F_GETFL) & O_PATH) != 0)
    return Response{EBADF};
  // So that no other granted call can move a directory between finding it and using it.
  static std::mutex moving;
  const auto lock = has_source(call.action) ? std::unique_lock(moving) : std::unique_lock<std::mutex>();
  const bool is_on_object = changes_metadata(call.action) || (call.action == Action::open && target.object);
  CallNames found{is_on_object ? find_object(host_root, target) : find_name(host_root, identify(target))};
  if (call.action == Action::rename) found.source = find_name(host_root, identify(source));
  // Only a file that O_TMPFILE made can get a name while it has none, and only on its own mount.
  if (call.action == Action::link) {
    found.source.object = source.status.st_nlink == 0
                              ? Descriptor(fcntl(source.object.get(), F_DUPFD_CLOEXEC, 0))
                              : find_object(host_root, source).object;
  }
  const auto is_found = [](const Resolved& name) { return name.object || name.parent; };
  if (!is_found(found.target) || (has_source(call.action) && !is_found(found.source))) return std::nullopt;
  Response made = execute(call, found, callers_umask);
  if (call.action == Action::open && made.error == EEXIST && (call.flags & O_EXCL) == 0) return std::nullopt;
  return made;
}

// A process of its own, so that there is no identity to take back, and a write outlasts the front's death.
int execute_for_keeper(const protocol::DelegatedCall& call) {
  return in_child_process([&] {
    // Whoever waits for the lease has SIGIO sent here.
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    if (!become_caller(call)) _exit(EPERM);
    return execute_delegated(call);
  });
}

protocol::PinnedName identify(const Resolved& name) {
  const std::optional<struct stat> parent = name.parent ? status_of(name.parent.get()) : std::nullopt;
  return parent ? protocol::PinnedName{name.path, parent->st_dev, parent->st_ino} : protocol::PinnedName{};
}

}  // namespace cordon::launcher
