#include "launcher/linux/confine/mount_view.hpp"

#include <sys/mount.h>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "launcher/linux/confine/home_view.hpp"
#include "launcher/linux/confine/inherited.hpp"
#include "launcher/linux/confine/mounts.hpp"
#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {
namespace {

/// Finds what is to be copied. To copy from a mount, the kernel looks at every mount on top of it, so a large
/// view is built from a spare copy of the whole tree on which nothing is mounted.
class Originals {
 public:
  /// Before the tree is made read-only.
  static Result<Originals> take(const protocol::Plan& plan) {
    Originals originals;
    if (plan.files.write.size() > few_roots || plan.path_count() > protocol::few_paths)
      originals.spare_ = CORDON_TRY(copy_of(pin(AT_FDCWD, "/"), "/")).tree;
    return originals;
  }

  [[nodiscard]] bool has_spare() const { return static_cast<bool>(spare_); }

  /// After that. Older kernels copy only from attached mounts; the sandbox's own /proc will cover this place.
  [[nodiscard]] Result<> attach_spare() const {
    if (!spare_ || move_tree(spare_, pin_exactly("/proc/fs"))) return {};
    return mount_failure("mount over", "/proc/fs");
  }

  [[nodiscard]] Result<> detach_spare() const {
    return spare_ ? check(umount2(magic_link(spare_.get()).c_str(), MNT_DETACH), "unmount", "/proc/fs")
                  : Result<>();
  }

  /// As the host has it.
  [[nodiscard]] Descriptor open(const std::string& path) const {
    return spare_ ? open_resolving(spare_.get(), path.c_str() + 1, O_PATH, RESOLVE_NO_SYMLINKS)
                  : pin_exactly(path);
  }

  /// As the view has it, but for the flags.
  [[nodiscard]] Descriptor open_as_shown(const std::string& path) const {
    const bool is_replaced = base::is_root(path) || base::is_within_any(path, {"/dev", "/proc"});
    return is_replaced ? pin_exactly(path) : open(path);
  }

 private:
  /// Without the spare, each root's copy takes a descriptor.
  static constexpr std::size_t few_roots = 16;

  Descriptor spare_;
};

Result<> bind_in_place(const std::string& path, const Originals& originals, std::uint64_t flags) {
  const bool covered = cover(path, [&](const Descriptor& place) {
    const Descriptor tree = clone_tree(originals.open_as_shown(path));
    return tree && (flags == 0 || change_flags(tree.get(), flags)) && move_tree(tree, place);
  });
  // Nor can a link be covered.
  if (covered || errno == ELOOP) return {};
  return mount_failure("bind", path);
}

Result<Graft> copy_root(const std::string& root, const Originals& originals, bool block_devices) {
  Graft graft = CORDON_TRY(copy_of(originals.open(root), root));
  if (block_devices && base::is_directory(root)) CORDON_TRY(set_flags(graft.tree.get(), MOUNT_ATTR_NODEV));
  return graft;
}

/// A socket cannot be reached through an overlay, so the allowed ones are put back on top.
Result<> attach_overlays(const protocol::Plan& plan, const OverlayLinks& overlays) {
  const std::vector<std::string> overlaid = plan.files.overlaid();
  std::vector<Graft> sockets;
  for (const std::string& path : plan.network.allow_sockets) {
    if (!base::is_within_any(path, overlaid) || base::is_within_any(path, plan.files.write)) continue;
    if (const Descriptor object = pin_exactly(path)) sockets.push_back(CORDON_TRY(copy_of(object, path)));
  }
  for (const auto& [path, tree] : overlays.branches) CORDON_TRY(attach({path, Descriptor(tree)}));
  for (const Graft& socket : sockets) CORDON_TRY(attach(socket));
  return {};
}

Result<std::vector<Graft>> copy_devices(bool block_devices) {
  std::vector<Graft> grafts;
  // The host's name for the terminal is about to be covered, and ttyname() must still find it.
  if (const std::optional<std::string> terminal = terminal_path();
      terminal && access(console_path, F_OK) == 0) {
    grafts.push_back(CORDON_TRY(copy_of(pin(AT_FDCWD, terminal->c_str()), console_path)));
  }
  if (!block_devices) return grafts;
  for (const char* device : harmless_devices) {
    if (const Descriptor node = pin_exactly(device)) grafts.push_back(CORDON_TRY(copy_of(node, device)));
  }
  return grafts;
}

/// For a dry run: covers each root with an overlay whose changes go to the undo store, or a file with the
/// host's copy there.
Result<> divert_writes(const protocol::UndoRules& undo) {
  const auto make_layer = [&]() -> Result<Descriptor> {
    return pin(AT_FDCWD,
               CORDON_TRY(base::make_unique_directory(base::child_of(undo.store, "layer-"))).c_str());
  };
  // All layers first, since the store may lie in one of the roots.
  std::vector<std::tuple<std::string, Descriptor, Descriptor, Descriptor>> all;
  for (const std::string& root : base::outermost(undo.roots)) {
    if (base::is_directory(root)) {
      all.emplace_back(root, pin_exactly(root), CORDON_TRY(make_layer()), CORDON_TRY(make_layer()));
    } else if (mount(base::child_of(undo.store, base::stable_digest(root)).c_str(), root.c_str(), nullptr,
                     MS_BIND, nullptr) != 0) {
      return base::system_failure("mount the dry run's copy of", root);
    }
  }
  for (const auto& [root, lower, upper, work] : all) {
    // An overlay's top directory is the upper layer's.
    const std::optional<struct stat> top = status_of(lower.get());
    if (top) std::ignore = fchownat(upper.get(), "", top->st_uid, top->st_gid, AT_EMPTY_PATH);
    if (!top || chmod(magic_link(upper.get()).c_str(), top->st_mode) != 0 ||
        !mount_overlay(lower, magic_link(lower.get()), upper, work))
      return base::system_failure("mount the dry run's overlay on", root);
  }
  return {};
}

/// Returns the writable one that the command's own covers.
Result<Descriptor> mount_own_proc() {
  CORDON_TRY(
      check(mount("proc", "/proc", "proc", MS_NODEV | MS_NOSUID | MS_NOEXEC, nullptr), "mount", "/proc"));
  Descriptor writable = pin_exactly("/proc");
  const Graft shown = CORDON_TRY(copy_of(writable, "/proc"));
  CORDON_TRY(set_flags(shown.tree.get(), MOUNT_ATTR_RDONLY));
  CORDON_TRY(attach(shown));
  return writable;
}

Result<> mount_own_ptys(bool block_devices) {
  if (!base::is_directory("/dev/pts")) return {};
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

Result<Descriptor> build_mount_view(const protocol::Plan& plan, const protocol::BackendFeatures& features,
                                    const OverlayLinks& overlays) {
  const std::string directory = CORDON_TRY(base::current_directory());
  // A read-only mount does not stop a write to a device. Landlock does, but leaves a disk readable.
  const bool block_devices = features.landlock_abi < protocol::landlock_abi::device_ioctls ||
                             plan.files.hides_any() || base::is_within_any("/dev", plan.files.write);
  const Descriptor everything = pin(AT_FDCWD, "/");

  // Private first: nothing below may reach the host, and no later mount of the host's may arrive writable.
  CORDON_TRY(set_flags(everything.get(), 0, MS_PRIVATE));
  if (plan.undo.dry_run) CORDON_TRY(divert_writes(plan.undo));
  const Originals originals = CORDON_TRY(Originals::take(plan));
  std::vector<Graft> roots;
  for (const std::string& root : plan.files.write) {
    if (root == "/") continue;
    roots.push_back(originals.has_spare() ? Graft{root}
                                          : CORDON_TRY(copy_root(root, originals, block_devices)));
  }
  for (const auto& [path, source] : plan.files.binds) {
    roots.push_back(CORDON_TRY(copy_of(pin_exactly(source), path)));
    CORDON_TRY(set_flags(roots.back().tree.get(), MOUNT_ATTR_NODEV));
  }
  if (!base::contains(plan.files.write, "/")) CORDON_TRY(set_flags(everything.get(), MOUNT_ATTR_RDONLY));
  const std::vector<Graft> devices = CORDON_TRY(copy_devices(block_devices));
  const std::uint64_t device_flags = block_devices ? MOUNT_ATTR_NODEV : 0;
  if (block_devices) CORDON_TRY(set_flags(everything.get(), device_flags));
  CORDON_TRY(originals.attach_spare());

  // A directory that is a mount point anywhere in the namespace cannot be renamed. These mounts end up
  // beneath the writable ones, so they put no mount boundary inside a root.
  for (const std::string& pinned : plan.files.pinned())
    CORDON_TRY(bind_in_place(pinned, originals, device_flags));
  CORDON_TRY(attach_overlays(plan, overlays));
  for (Graft& root : roots) {
    if (!root.tree) root = CORDON_TRY(copy_root(root.path, originals, block_devices));
    CORDON_TRY(attach(std::exchange(root, {})));
  }
  for (const Graft& device : devices) CORDON_TRY(attach(device));
  CORDON_TRY(mount_own_ptys(block_devices));
  if (plan.files.private_shared_memory) {
    CORDON_TRY(
        check(mount("tmpfs", "/dev/shm", "tmpfs", MS_NODEV | MS_NOSUID, nullptr), "mount", "/dev/shm"));
  }
  Descriptor writable_proc = CORDON_TRY(mount_own_proc());
  for (const std::string& path : base::outermost(plan.files.read_only()))
    CORDON_TRY(bind_in_place(path, originals, MOUNT_ATTR_RDONLY | device_flags));
  CORDON_TRY(originals.detach_spare());
  CORDON_TRY(hide(plan.files.hide));
  CORDON_TRY(hide(plan.network.masked_interop));
  if (!plan.files.home.path.empty()) CORDON_TRY(make_home_private(plan.files));

  // The old working directory lies beneath the new mounts.
  CORDON_TRY(check(chdir(directory.c_str()), "enter", directory));
  return writable_proc;
}

Result<> seal_bubblewrap_view() {
  CORDON_TRY(set_flags(pin(AT_FDCWD, "/").get(), 0, MS_PRIVATE));
  for (const char* device : harmless_devices)
    CORDON_TRY(set_flags(pin(AT_FDCWD, device).get(), MOUNT_ATTR_RDONLY));
  const Descriptor console = pin(AT_FDCWD, console_path);
  return console ? set_flags(console.get(), MOUNT_ATTR_RDONLY) : Result<>();
}

}  // namespace cordon::launcher
