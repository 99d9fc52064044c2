#include "launcher/linux/confine/mount_view.hpp"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <cstdio>
#include <functional>

#include "base/files.hpp"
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

bool change_flags(int tree, std::uint64_t flags, std::uint64_t propagation = 0) {
  mount_attr attributes{.attr_set = flags, .propagation = propagation};
  return mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes) == 0;
}

Result<> set_flags(int tree, std::uint64_t flags, std::uint64_t propagation = 0) {
  return check(change_flags(tree, flags, propagation) ? 0 : -1, "change mount flags");
}

Descriptor clone_tree(const Descriptor& object) {
  constexpr unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE;
  return Descriptor(object ? open_tree(object.get(), "", flags) : -1);
}

bool move_tree(const Descriptor& tree, const Descriptor& place) {
  return tree && place &&
         move_mount(tree.get(), "", place.get(), "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

std::unexpected<Error> mount_failure(std::string_view action, const std::string& path) {
  if (errno != ENOSPC) return base::system_failure(action, path);
  return fail(codes::sandbox_unavailable, base::concat("the policy's paths", protocol::past_the_limit,
                                                       "mounts in the sysctl fs.mount-max"));
}

Result<Graft> copy_of(const Descriptor& object, const std::string& path) {
  Descriptor tree = clone_tree(object);
  if (!tree) return mount_failure("bind", path);
  return Graft{path, std::move(tree)};
}

Result<> attach(const Graft& graft) {
  if (move_tree(graft.tree, pin_exactly(graft.path))) return {};
  return mount_failure("mount over", graft.path);
}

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

/// Mounts over whatever has the name. A file that the host has just replaced, as git replaces its config,
/// takes no mount, so the name is then looked up again. False, with errno set, if it cannot be done.
bool cover(const std::string& path, const std::function<bool(const Descriptor& place)>& mount_on) {
  constexpr int max_tries = 1000;
  for (int tries = 0; tries < max_tries; ++tries) {
    const Descriptor place = pin_exactly(path);
    // An absent name cannot be covered, and the assessment says so. Behind a closed directory the command can
    // neither get there nor, outside the roots, open the way.
    if (!place) return errno == ENOENT || errno == ENOTDIR || errno == EACCES;
    if (mount_on(place)) return true;
    if (errno != ENOENT) return false;
  }
  return false;
}

Result<> bind_in_place(const std::string& path, const Originals& originals, std::uint64_t flags) {
  const bool covered = cover(path, [&](const Descriptor& place) {
    const Descriptor tree = clone_tree(originals.open_as_shown(path));
    return tree && (flags == 0 || change_flags(tree.get(), flags)) && move_tree(tree, place);
  });
  // Nor can a link be covered.
  if (covered || errno == ELOOP) return {};
  return mount_failure("bind", path);
}

Descriptor make_tmpfs(const char* mode, unsigned flags = 0) {
  const Descriptor context(fsopen("tmpfs", FSOPEN_CLOEXEC));
  if (!context || fsconfig(context.get(), FSCONFIG_SET_STRING, "mode", mode, 0) != 0 ||
      fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0)
    return {};
  return Descriptor(fsmount(context.get(), FSMOUNT_CLOEXEC, flags | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID));
}

/// A device on a nodev mount cannot be opened, even by root.
Descriptor make_closed_file() {
  Descriptor tree = clone_tree(pin(AT_FDCWD, "/dev/null"));
  return tree && change_flags(tree.get(), MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV) ? std::move(tree)
                                                                                : Descriptor();
}

Result<> hide(const std::vector<std::string>& paths) {
  // Copying the first cover of each kind costs far less than making another.
  Descriptor first_directory;
  Descriptor first_file;
  const auto close_off = [&](const Descriptor& place) {
    const std::optional<struct stat> status = status_of(place.get());
    if (!status) return false;
    const bool is_directory = S_ISDIR(status->st_mode);
    Descriptor& first = is_directory ? first_directory : first_file;
    if (const Descriptor copy = clone_tree(first)) return move_tree(copy, place);
    first = is_directory ? make_tmpfs("000", MOUNT_ATTR_RDONLY) : make_closed_file();
    return move_tree(first, place);
  };
  for (const std::string& path : paths) {
    if (!cover(path, close_off)) return mount_failure("hide", path);
  }
  return {};
}

/// A tmpfs at `path` that has only what is put there. `top` is a writable mount of it.
struct Scaffold {
  std::string path;
  Descriptor top;

  [[nodiscard]] bool add_tree(const std::string& place, const Descriptor& tree) const {
    const std::optional<struct stat> status = status_of(tree.get());
    const auto [parent, name] = make_way(place);
    if (status && S_ISDIR(status->st_mode)) {
      mkdirat(parent.get(), name.c_str(), 0755);
    } else {
      mknodat(parent.get(), name.c_str(), S_IFREG, 0);
    }
    return move_tree(tree, pin_exactly(place));
  }

  [[nodiscard]] bool add_link(const std::string& place, const std::string& target) const {
    const auto [parent, name] = make_way(place);
    return symlinkat(target.c_str(), parent.get(), name.c_str()) == 0;
  }

  [[nodiscard]] bool add_copy(const std::string& place, std::string_view contents) const {
    const auto [parent, name] = make_way(place);
    const Descriptor file(openat(parent.get(), ".cordon", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    return file && base::write_all(file.get(), contents) &&
           renameat(parent.get(), ".cordon", parent.get(), name.c_str()) == 0;
  }

  [[nodiscard]] std::pair<Descriptor, std::string> make_way(const std::string& place) const {
    const std::string above = base::parent_of(place);
    const auto open_above = [&] {
      return open_resolving(top.get(), ("." + above.substr(path.size())).c_str(), O_PATH,
                            RESOLVE_NO_SYMLINKS);
    };
    if (Descriptor found = open_above(); found || errno != ENOENT)
      return {std::move(found), std::string(base::name_of(place))};
    const auto [parent, name] = make_way(above);
    // gpg and ssh object to more, and only root's commands can become another user.
    mkdirat(parent.get(), name.c_str(), geteuid() == 0 ? 0755 : 0700);
    return {open_above(), std::string(base::name_of(place))};
  }
};

/// Comes last, and takes what stays visible from the finished view, with all the guards in it.
Result<> make_home_private(const protocol::FileRules& files) {
  const std::vector<std::string> shown = files.parts_shown();
  const Descriptor covered = pin_exactly(files.home.path);
  const auto find = [&](const std::string& path) {
    return open_resolving(covered.get(), path.c_str() + files.home.path.size() + 1, O_PATH | O_NOFOLLOW,
                          RESOLVE_NO_SYMLINKS);
  };
  const Scaffold home{files.home.path, make_tmpfs("755")};
  if (!move_tree(home.top, covered)) return mount_failure("hide", home.path);
  for (const std::string& path : shown) {
    const Descriptor object = find(path);
    const std::optional<std::string> target = read_link(object.get(), "");
    const Descriptor tree = target ? Descriptor() : clone_tree(object);
    if (target ? !home.add_link(path, *target)
               : object && !(change_flags(tree.get(), MOUNT_ATTR_RDONLY) && home.add_tree(path, tree)))
      return mount_failure("show", path);
  }
  for (const std::string& path : files.home.folders) std::ignore = home.make_way(path + "/-");
  std::vector<Graft> over_caches;
  for (const auto& [path, contents] : files.home.copies) {
    if (!home.add_copy(path, contents)) return base::system_failure("copy", path);
    if (!base::is_within_any(path, files.caches.paths)) continue;
    over_caches.push_back(CORDON_TRY(copy_of(pin_exactly(path), path)));
    CORDON_TRY(set_flags(over_caches.back().tree.get(), MOUNT_ATTR_RDONLY));
  }
  std::vector<std::string> writable = files.caches.paths;
  base::append(writable, files.write);
  std::erase_if(writable, [&](const std::string& path) { return !files.home.holds(path); });
  for (const std::string& path : base::outermost(std::move(writable))) {
    // Moving is cheaper, but takes a mount of its own, which a protected directory above may have covered.
    if (!home.add_tree(path, find(path)) && !home.add_tree(path, clone_tree(find(path))))
      return mount_failure("move", path);
  }
  // A command may have removed the overlay's file, or put a link in its place.
  for (const Graft& copy : over_caches) {
    if (!attach(copy) && errno != ENOENT && errno != ELOOP) return mount_failure("hide", copy.path);
  }
  mount_attr read_only{.attr_set = MOUNT_ATTR_RDONLY};
  return check(mount_setattr(home.top.get(), "", AT_EMPTY_PATH, &read_only, sizeof read_only), "close",
               home.path);
}

/// Landlock knew the old file by its inode. It knows all of /proc, so the name becomes a link to there.
bool show_by_link(const std::string& path, const Descriptor& tree) {
  const std::string place = "/proc/fs/cordon/" + base::stable_digest(path);
  if (!pin_exactly("/proc/fs/cordon") && !move_tree(make_tmpfs("755"), pin_exactly("/proc/fs"))) return false;
  const Scaffold shelf{"/proc/fs", pin_exactly("/proc/fs")};
  umount2(place.c_str(), MNT_DETACH);
  std::ignore = shelf.add_link(place + "-link", place);
  return shelf.add_tree(place, tree) &&
         move_tree(clone_tree(pin(AT_FDCWD, (place + "-link").c_str(), O_NOFOLLOW)), pin_exactly(path));
}

bool mend_in_child(int mounts, const std::string& home, const protocol::Mend& mend) {
  using enum protocol::Mend::Kind;
  // Fails if we are in that user namespace already, and otherwise the next steps fail too.
  setns(Descriptor(ioctl(mounts, NS_GET_USERNS)).get(), CLONE_NEWUSER);
  // Only in a copy of the host's namespace may an ordinary user take a mount from it.
  const Descriptor tree =
      mend.kind == show && unshare(CLONE_NEWNS) == 0 ? clone_tree(pin_exactly(mend.path)) : Descriptor();
  if (mend.kind == show && !change_flags(tree.get(), MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV, MS_PRIVATE))
    return false;
  if (setns(mounts, CLONE_NEWNS) != 0) return false;
  if (mend.kind == hide) return launcher::hide({mend.path}).has_value();
  if (home.empty() || !base::is_within(mend.path, home)) return show_by_link(mend.path, tree);
  const Scaffold scaffold{home, Descriptor(open_tree(AT_FDCWD, home.c_str(), OPEN_TREE_CLONE))};
  mount_attr writable{.attr_clr = MOUNT_ATTR_RDONLY};
  if (mount_setattr(scaffold.top.get(), "", AT_EMPTY_PATH, &writable, sizeof writable) != 0) return false;
  if (mend.kind == copy) return scaffold.add_copy(mend.path, mend.contents);
  // Nothing can be mounted on a file that has been removed.
  return scaffold.add_tree(mend.path, tree) ||
         (errno == ENOENT && umount2(mend.path.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW) == 0 &&
          scaffold.add_tree(mend.path, tree));
}

Result<Graft> copy_root(const std::string& root, const Originals& originals, bool block_devices) {
  Graft graft = CORDON_TRY(copy_of(originals.open(root), root));
  if (block_devices && base::kind_of(root) == base::FileKind::directory)
    CORDON_TRY(set_flags(graft.tree.get(), MOUNT_ATTR_NODEV));
  return graft;
}

/// A socket cannot be reached through an overlay, so the allowed ones are put back on top.
Result<> attach_overlays(const protocol::Plan& plan, const std::vector<const Branch*>& branches) {
  const std::vector<std::string> overlaid = plan.files.overlaid();
  std::vector<Graft> sockets;
  for (const std::string& path : plan.network.allow_sockets) {
    if (!base::is_within_any(path, overlaid) || base::is_within_any(path, plan.files.write)) continue;
    if (const Descriptor object = pin_exactly(path)) sockets.push_back(CORDON_TRY(copy_of(object, path)));
  }
  for (const Branch* branch : branches) {
    if (!move_tree(branch->tree, pin_exactly(branch->path))) return mount_failure("mount over", branch->path);
  }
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

/// For a dry run: covers each root with an overlay whose changes go to the undo store.
Result<> divert_writes(const protocol::UndoRules& undo) {
  const auto make_layer = [&]() -> Result<Descriptor> {
    return pin(AT_FDCWD,
               CORDON_TRY(base::make_unique_directory(base::child_of(undo.store, "layer-"))).c_str());
  };
  // All layers first, since the store may lie in one of the roots.
  std::vector<std::tuple<std::string, Descriptor, Descriptor, Descriptor>> all;
  for (const std::string& root : base::outermost(undo.roots))
    all.emplace_back(root, pin_exactly(root), CORDON_TRY(make_layer()), CORDON_TRY(make_layer()));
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

Result<Descriptor> build_mount_view(const protocol::Plan& plan, const protocol::BackendFeatures& features,
                                    const std::vector<const Branch*>& branches) {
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
  if (!base::contains(plan.files.write, "/")) CORDON_TRY(set_flags(everything.get(), MOUNT_ATTR_RDONLY));
  const std::vector<Graft> devices = CORDON_TRY(copy_devices(block_devices));
  const std::uint64_t device_flags = block_devices ? MOUNT_ATTR_NODEV : 0;
  if (block_devices) CORDON_TRY(set_flags(everything.get(), device_flags));
  CORDON_TRY(originals.attach_spare());

  // A directory that is a mount point anywhere in the namespace cannot be renamed. These mounts end up
  // beneath the writable ones, so they put no mount boundary inside a root.
  for (const std::string& pinned : plan.files.pinned())
    CORDON_TRY(bind_in_place(pinned, originals, device_flags));
  CORDON_TRY(attach_overlays(plan, branches));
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
  if (!plan.files.home.path.empty()) CORDON_TRY(make_home_private(plan.files));

  // The old working directory lies beneath the new mounts.
  CORDON_TRY(check(chdir(directory.c_str()), "enter", directory));
  return writable_proc;
}

int mend_view(int mounts, const std::string& home, const protocol::Mend& mend) {
  const pid_t child = fork();
  if (child == 0) _exit(mend_in_child(mounts, home, mend) ? 0 : std::max(errno, 1));
  int status = 0;
  return child < 0 || waitpid(child, &status, 0) < 0 ? errno : WIFEXITED(status) ? WEXITSTATUS(status) : EIO;
}

Result<> seal_bubblewrap_view() {
  CORDON_TRY(set_flags(pin(AT_FDCWD, "/").get(), 0, MS_PRIVATE));
  for (const char* device : harmless_devices)
    CORDON_TRY(set_flags(pin(AT_FDCWD, device).get(), MOUNT_ATTR_RDONLY));
  const Descriptor console = pin(AT_FDCWD, console_path);
  return console ? set_flags(console.get(), MOUNT_ATTR_RDONLY) : Result<>();
}

}  // namespace cordon::launcher
