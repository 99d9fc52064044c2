#include "launcher/protocol/bubblewrap_flags.hpp"

#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::protocol {

std::vector<std::string> bubblewrap_flags(const Plan& plan, const Strings& home_flags) {
  const bool all_writable = base::contains(plan.files.write, "/");
  std::vector<std::string> flags{
      all_writable ? "--bind" : "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-pid", "--proc", "/proc"};
  const auto bind = [&](const char* how, const std::string& path) {
    flags.insert(flags.end(), {how, path, path});
  };

  // A directory that is a mount point anywhere in the namespace cannot be renamed. These mounts end up
  // beneath the writable ones, so they put no mount boundary inside a root.
  for (const std::string& directory : plan.files.pinned()) {
    if (base::is_directory(directory)) bind("--bind", directory);
  }
  if (all_writable) bind("--bind-try", "/dev/shm");
  if (plan.files.private_shared_memory) flags.insert(flags.end(), {"--tmpfs", "/dev/shm"});
  const HomeRules& home = plan.files.home;
  const Strings read_only = base::outermost(plan.files.read_only());
  // Each bind comes from the host's tree, so one in the private home would show what that hides.
  Strings roots_in_home;
  const auto add_rules = [&](bool in_home) {
    for (const std::string& root : plan.files.write) {
      if (root == "/" || home.holds(root) != in_home) continue;
      if (in_home) roots_in_home.push_back(root);
      bind(in_home && base::is_within_any(root, read_only) ? "--ro-bind"
           : base::kind_of(root) == base::FileKind::other  ? "--dev-bind"
                                                           : "--bind",
           root);
    }
    for (const auto& [path, source] : plan.files.binds) {
      if (home.holds(path) == in_home) flags.insert(flags.end(), {"--bind", source, path});
    }
    const auto kind_here = [&, roots = base::PathSet(roots_in_home)](const std::string& path) {
      return (in_home ? roots.covers(path) : !home.holds(path)) ? base::kind_of(path)
                                                                : base::FileKind::absent;
    };
    for (const std::string& path : in_home ? plan.files.read_only() : read_only) {
      const base::FileKind kind = kind_here(path);
      if (kind != base::FileKind::absent && kind != base::FileKind::link) bind("--ro-bind", path);
    }
    for (const std::string& path : plan.files.hide) {
      const base::FileKind kind = kind_here(path);
      if (kind == base::FileKind::directory) {
        flags.insert(flags.end(), {"--perms", "0000", "--tmpfs", path, "--remount-ro", path});
      } else if (kind != base::FileKind::absent) {
        // A device on a nodev mount cannot be opened, even by root.
        flags.insert(flags.end(), {"--ro-bind", "/dev/null", path});
      }
    }
  };
  add_rules(false);
  for (const std::string& path : plan.network.masked_interop) {
    if (!base::is_within_any(path, plan.files.hide))
      flags.insert(flags.end(), {"--perms", "0000", "--tmpfs", path, "--remount-ro", path});
  }
  if (home.path.empty()) return flags;
  flags.insert(flags.end(), {"--tmpfs", home.path});
  base::append(flags, home_flags);
  add_rules(true);
  flags.insert(flags.end(), {"--remount-ro", home.path});
  return flags;
}

}  // namespace cordon::protocol
