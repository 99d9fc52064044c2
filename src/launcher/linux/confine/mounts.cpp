#include "launcher/linux/confine/mounts.hpp"

#include <sys/mount.h>

#include "base/text.hpp"
#include "launcher/protocol/assessment.hpp"

namespace cordon::launcher {

namespace {

/// A device on a nodev mount cannot be opened, even by root.
Descriptor make_closed_file() {
  Descriptor tree = clone_tree(pin(AT_FDCWD, "/dev/null"));
  return tree && change_flags(tree.get(), MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV) ? std::move(tree)
                                                                                : Descriptor();
}

}  // namespace

bool change_flags(int tree, std::uint64_t flags, std::uint64_t propagation) {
  mount_attr attributes{.attr_set = flags, .propagation = propagation};
  return mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes) == 0;
}

Result<> set_flags(int tree, std::uint64_t flags, std::uint64_t propagation) {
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

Descriptor make_tmpfs(const char* mode, unsigned flags) {
  const Descriptor context(fsopen("tmpfs", FSOPEN_CLOEXEC));
  if (!context || fsconfig(context.get(), FSCONFIG_SET_STRING, "mode", mode, 0) != 0 ||
      fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0)
    return {};
  return Descriptor(fsmount(context.get(), FSMOUNT_CLOEXEC, flags | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID));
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

}  // namespace cordon::launcher
