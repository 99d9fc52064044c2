#include "launcher/linux/confine/mount_view.hpp"

#include <sys/mount.h>

#include "base/path.hpp"
#include "base/text.hpp"
#include "launcher/linux/confine/inherited.hpp"
#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {
namespace {

/// A copy of a subtree that is not attached yet. It keeps the flags that the subtree had when it was taken.
struct Graft {
  std::string path;
  Descriptor tree;
};

Result<> set_flags(int tree, std::uint64_t flags, std::uint64_t propagation = 0) {
  mount_attr attributes{.attr_set = flags, .propagation = propagation};
  return check(mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes),
               "change mount flags");
}

Result<Graft> copy_of(int object, const std::string& path) {
  Descriptor tree(
      object < 0 ? -1
                 : open_tree(object, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE));
  CORDON_TRY(check(tree.get(), "bind", path));
  return Graft{path, std::move(tree)};
}

Result<> attach(int tree, int place, const std::string& path) {
  return check(
      place < 0 ? -1 : move_mount(tree, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
      "mount over", path);
}

Result<> attach(const Graft& graft) {
  return attach(graft.tree.get(), pin_exactly(graft.path).get(), graft.path);
}

/// An absent name or a link cannot be covered, and the assessment says so.
bool is_uncoverable(int error_number) {
  return error_number == ENOENT || error_number == ENOTDIR || error_number == ELOOP;
}

Result<> bind_in_place(const std::string& path, std::uint64_t flags) {
  const Descriptor place = pin_exactly(path);
  if (!place && (is_uncoverable(errno) || errno == EACCES)) return {};
  const Graft graft = CORDON_TRY(copy_of(place.get(), path));
  if (flags != 0) CORDON_TRY(set_flags(graft.tree.get(), flags));
  return attach(graft.tree.get(), place.get(), path);
}

Result<> hide(const std::string& path) {
  const Descriptor place = pin_exactly(path);
  if (!place && (errno == ENOENT || errno == ENOTDIR)) return {};
  // The command can neither get there nor, outside the roots, open the way.
  if (!place && errno == EACCES) return {};
  const std::optional<struct stat> status = place ? status_of(place.get()) : std::nullopt;
  if (!status) return base::system_failure("hide", path);
  if (S_ISDIR(status->st_mode)) {
    return check(mount("tmpfs", magic_link(place.get()).c_str(), "tmpfs", MS_RDONLY | MS_NODEV | MS_NOSUID,
                       "mode=000"),
                 "hide", path);
  }
  // A device on a nodev mount cannot be opened, even by root.
  const Graft stopper = CORDON_TRY(copy_of(pin(AT_FDCWD, "/dev/null").get(), path));
  CORDON_TRY(set_flags(stopper.tree.get(), MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV));
  return attach(stopper.tree.get(), place.get(), path);
}

Result<std::vector<Graft>> copy_writable_roots(const protocol::Plan& plan, bool block_devices) {
  std::vector<Graft> grafts;
  for (const std::string& root : plan.write) {
    if (root == "/") continue;
    grafts.push_back(CORDON_TRY(copy_of(pin_exactly(root).get(), root)));
    if (block_devices && base::kind_of(root) == base::FileKind::directory) {
      CORDON_TRY(set_flags(grafts.back().tree.get(), MOUNT_ATTR_NODEV));
    }
  }
  return grafts;
}

Result<std::vector<Graft>> copy_devices(bool block_devices) {
  std::vector<Graft> grafts;
  // The host's name for the terminal is about to be covered, and ttyname() must still find it.
  if (const std::optional<std::string> terminal = terminal_path();
      terminal && access(console_path, F_OK) == 0) {
    grafts.push_back(CORDON_TRY(copy_of(pin(AT_FDCWD, terminal->c_str()).get(), console_path)));
  }
  if (!block_devices) return grafts;
  for (const char* device : harmless_devices) {
    if (const Descriptor node = pin_exactly(device))
      grafts.push_back(CORDON_TRY(copy_of(node.get(), device)));
  }
  return grafts;
}

Result<> mount_own_ptys(bool block_devices) {
  if (base::kind_of("/dev/pts") != base::FileKind::directory) return {};
  CORDON_TRY(check(
      mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620"),
      "mount", "/dev/pts"));
  // The /dev/ptmx node finds the pts directory beside it by itself, unless it is blocked or is a mount.
  struct statx node{};
  if (statx(AT_FDCWD, "/dev/ptmx", AT_SYMLINK_NOFOLLOW, STATX_TYPE, &node) != 0 || S_ISLNK(node.stx_mode))
    return {};
  if (!block_devices && (node.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0) return {};
  return check(mount("/dev/pts/ptmx", "/dev/ptmx", nullptr, MS_BIND, nullptr), "mount", "/dev/ptmx");
}

}  // namespace

Result<> build_mount_view(const protocol::Plan& plan, const protocol::BackendFeatures& features) {
  const std::string directory = CORDON_TRY(base::current_directory());
  // A read-only mount does not stop a write to a device. Landlock does, but leaves a disk readable.
  const bool block_devices = features.landlock_abi < protocol::landlock_abi::device_ioctls ||
                             !plan.hide.empty() || base::is_within_any("/dev", plan.write);
  const Descriptor everything = pin(AT_FDCWD, "/");

  // Private first: nothing below may reach the host, and no later mount of the host's may arrive writable.
  CORDON_TRY(set_flags(everything.get(), 0, MS_PRIVATE));
  const std::vector<Graft> roots = CORDON_TRY(copy_writable_roots(plan, block_devices));
  if (!base::contains(plan.write, "/")) CORDON_TRY(set_flags(everything.get(), MOUNT_ATTR_RDONLY));
  const std::vector<Graft> devices = CORDON_TRY(copy_devices(block_devices));
  if (block_devices) CORDON_TRY(set_flags(everything.get(), MOUNT_ATTR_NODEV));

  // A directory that is a mount point anywhere in the namespace cannot be renamed. These mounts end up
  // beneath the writable ones, so they put no mount boundary inside a root.
  for (const std::string& pinned : plan.pinned()) CORDON_TRY(bind_in_place(pinned, 0));
  for (const Graft& root : roots) CORDON_TRY(attach(root));
  for (const Graft& device : devices) CORDON_TRY(attach(device));
  CORDON_TRY(mount_own_ptys(block_devices));
  if (plan.private_shared_memory) {
    CORDON_TRY(
        check(mount("tmpfs", "/dev/shm", "tmpfs", MS_NODEV | MS_NOSUID, nullptr), "mount", "/dev/shm"));
  }
  CORDON_TRY(check(mount("proc", "/proc", "proc", MS_RDONLY | MS_NODEV | MS_NOSUID | MS_NOEXEC, nullptr),
                   "mount", "/proc"));
  for (const std::string& path : base::outermost(plan.read_only()))
    CORDON_TRY(bind_in_place(path, MOUNT_ATTR_RDONLY));
  for (const std::string& path : plan.hide) CORDON_TRY(hide(path));

  // The old working directory lies beneath the new mounts.
  return check(chdir(directory.c_str()), "enter", directory);
}

Result<> seal_bubblewrap_view() {
  CORDON_TRY(set_flags(pin(AT_FDCWD, "/").get(), 0, MS_PRIVATE));
  for (const char* device : harmless_devices)
    CORDON_TRY(set_flags(pin(AT_FDCWD, device).get(), MOUNT_ATTR_RDONLY));
  const Descriptor console = pin(AT_FDCWD, console_path);
  return console ? set_flags(console.get(), MOUNT_ATTR_RDONLY) : Result<>();
}

}  // namespace cordon::launcher
