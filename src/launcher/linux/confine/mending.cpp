#include "launcher/linux/confine/mending.hpp"

#include <sched.h>
#include <sys/mount.h>

#include <algorithm>
#include <functional>

#include "base/files.hpp"
#include "base/linux/descriptor_passing.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "launcher/linux/confine/home_view.hpp"
#include "launcher/linux/confine/mounts.hpp"
#include "launcher/system/linux/namespaces.hpp"

namespace cordon::launcher {

namespace {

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

/// `hide` passes over a name that it cannot reach.
bool is_covered(const std::string& path) {
  const bool is_mounted_on = is_mount_root(pin_exactly(path));
  errno = ENOENT;
  return is_mounted_on;
}

/// Only in a copy of the host's namespace may an ordinary user take a mount from it.
Descriptor take_from_host(const std::string& path) {
  Descriptor tree = clone_tree(pin_exactly(path));
  return change_flags(tree.get(), MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV, MS_PRIVATE) ? std::move(tree)
                                                                                    : Descriptor();
}

/// Its `top` is invalid on failure.
Scaffold open_scaffold(const std::string& home) {
  Descriptor top(open_tree(AT_FDCWD, home.c_str(), OPEN_TREE_CLONE));
  mount_attr writable{.attr_clr = MOUNT_ATTR_RDONLY};
  if (mount_setattr(top.get(), "", AT_EMPTY_PATH, &writable, sizeof writable) != 0) top.reset();
  return {home, std::move(top)};
}

bool mend_in_child(int mounts, const std::string& home, const protocol::Mend& mend) {
  using enum protocol::Mend::Kind;
  join_owner_of(mounts);
  const Descriptor tree =
      mend.kind == show && unshare(CLONE_NEWNS) == 0 ? take_from_host(mend.path) : Descriptor();
  if ((mend.kind == show && !tree) || setns(mounts, CLONE_NEWNS) != 0) return false;
  if (mend.kind == hide) return launcher::hide({mend.path}) && is_covered(mend.path);
  if (home.empty() || !base::is_within(mend.path, home)) return show_by_link(mend.path, tree);
  const Scaffold scaffold = open_scaffold(home);
  if (mend.kind == copy) return scaffold.add_copy(mend.path, mend.contents);
  // Nothing can be mounted on a file that has been removed.
  return scaffold.add_tree(mend.path, tree) ||
         (errno == ENOENT && umount2(mend.path.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW) == 0 &&
          scaffold.add_tree(mend.path, tree));
}

}  // namespace

void fill_home(int channel, const std::string& home, const std::vector<std::string>& parts) {
  const std::optional<base::PassedDescriptors> view = base::receive_descriptors(channel);
  if (!view || view->descriptors.empty()) _exit(1);
  join_owner_of(view->descriptors[0].get());
  if (unshare(CLONE_NEWNS) != 0) _exit(1);
  // So that the kernel takes these two apart only after the answer.
  const Descriptor copy(open("/proc/self/ns/mnt", O_RDONLY));
  std::vector<Descriptor> trees(parts.size());
  std::ranges::transform(parts, trees.begin(), take_from_host);
  if (setns(view->descriptors[0].get(), CLONE_NEWNS) != 0) _exit(1);
  const Scaffold scaffold = open_scaffold(home);
  if (std::ranges::equal(parts, trees, std::bind_front(&Scaffold::add_tree, &scaffold)))
    std::ignore = base::write_all(channel, "y");
  _exit(0);
}

int mend_view(int mounts, const std::string& home, const protocol::Mend& mend) {
  return in_child_process([&] { return mend_in_child(mounts, home, mend); });
}

}  // namespace cordon::launcher
