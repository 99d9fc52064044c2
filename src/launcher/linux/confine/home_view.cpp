#include "launcher/linux/confine/home_view.hpp"

#include <sys/mount.h>

#include <cstdio>

#include "base/path.hpp"
#include "base/text.hpp"
#include "launcher/linux/confine/mounts.hpp"

namespace cordon::launcher {

bool Scaffold::add_tree(const std::string& place, const Descriptor& tree) const {
  const std::optional<struct stat> status = status_of(tree.get());
  const auto [parent, name] = make_way(place);
  if (status && S_ISDIR(status->st_mode)) {
    mkdirat(parent.get(), name.c_str(), 0755);
  } else {
    mknodat(parent.get(), name.c_str(), S_IFREG, 0);
  }
  return move_tree(tree, pin_exactly(place));
}

bool Scaffold::add_link(const std::string& place, const std::string& target) const {
  const auto [parent, name] = make_way(place);
  return symlinkat(target.c_str(), parent.get(), name.c_str()) == 0;
}

bool Scaffold::add_copy(const std::string& place, std::string_view contents) const {
  const auto [parent, name] = make_way(place);
  const Descriptor file(openat(parent.get(), ".cordon", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  return file && base::write_all(file.get(), contents) &&
         renameat(parent.get(), ".cordon", parent.get(), name.c_str()) == 0;
}

std::pair<Descriptor, std::string> Scaffold::make_way(const std::string& place) const {
  const std::string above = base::parent_of(place);
  const auto open_above = [&] {
    return open_resolving(top.get(), ("." + above.substr(path.size())).c_str(), O_PATH, RESOLVE_NO_SYMLINKS);
  };
  if (Descriptor found = open_above(); found || errno != ENOENT)
    return {std::move(found), std::string(base::name_of(place))};
  const auto [parent, name] = make_way(above);
  // gpg and ssh object to more, and only root's commands can become another user.
  mkdirat(parent.get(), name.c_str(), geteuid() == 0 ? 0755 : 0700);
  return {open_above(), std::string(base::name_of(place))};
}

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

}  // namespace cordon::launcher
