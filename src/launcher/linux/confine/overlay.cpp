#include "launcher/linux/confine/overlay.hpp"

#include <alloca.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <csignal>
#include <functional>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "launcher/linux/confine/profile.hpp"
#include "launcher/posix/deadline.hpp"
#include "launcher/system/linux/capabilities.hpp"
#include "launcher/system/linux/namespaces.hpp"

namespace cordon::launcher {
namespace {

/// The bytes of a layer's lock file. Only write locks count, which no confined command can take.
class LayerLock {
 public:
  explicit LayerLock(int file) : file_(file) {}

  /// One launch at a time mounts or joins.
  [[nodiscard]] bool enter() const { return set(F_OFD_SETLK, F_WRLCK, 0); }
  void leave() const { std::ignore = set(F_OFD_SETLK, F_UNLCK, 0); }

  /// The first lock lasts while any process has this open file, and the second while this process lives.
  [[nodiscard]] bool announce(int mounts) const {
    for (off_t slot = getpid(); slot < getpid() + 16; ++slot) {
      if (set(F_OFD_SETLK, F_WRLCK, users + slot))
        return mounts < per_slot && set(F_SETLK, F_WRLCK, holders + slot * per_slot + mounts);
    }
    return false;
  }

  [[nodiscard]] bool has_users() const { return find(users).l_type != F_UNLCK; }

  /// The namespace that another front holds, if it can be had.
  [[nodiscard]] Descriptor borrow_mounts() const {
    const struct flock holder = find(holders);
    if (holder.l_type == F_UNLCK || holder.l_pid <= 0) return {};
    const std::string link = base::concat("/proc/", std::to_string(holder.l_pid), "/fd/",
                                          std::to_string(holder.l_start % per_slot));
    Descriptor mounts(open(link.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    // The holder may have ended meanwhile, and its id have gone to another process.
    const bool is_sure = mounts && find(holder.l_start, 1).l_pid == holder.l_pid &&
                         ioctl(mounts.get(), NS_GET_NSTYPE) == CLONE_NEWNS;
    return is_sure ? std::move(mounts) : Descriptor();
  }

 private:
  static constexpr off_t per_slot = off_t{1} << 20;
  static constexpr off_t span = off_t{1} << 44;
  static constexpr off_t users = span;
  static constexpr off_t holders = 2 * span;

  [[nodiscard]] bool set(int command, short type, off_t byte) const {
    struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(file_, command, &range) == 0;
  }

  [[nodiscard]] struct flock find(off_t start, off_t length = span) const {
    struct flock range{.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    fcntl(file_, F_OFD_GETLK, &range);
    return range;
  }

  int file_;
};

/// Runs `work` in a child that has namespaces of its own, but our memory and descriptors.
Result<> in_helper_process(int kinds, const std::function<Result<>()>& work) {
  constexpr std::size_t stack_size = 256 * 1024;
  Result<> done = fail(codes::io_error, "the process that mounts it was killed");
  std::function<void()> run = [&] { done = work(); };
  const auto enter = [](void* opaque) {
    (*static_cast<std::function<void()>*>(opaque))();
    return 0;
  };
  const pid_t child = clone(enter, static_cast<char*>(alloca(stack_size)) + stack_size,
                            kinds | CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, &run);
  CORDON_TRY(check(child, "create namespaces"));
  waitpid(child, nullptr, 0);
  return done;
}

Descriptor pin_below(const Descriptor& directory, std::string_view path) {
  return open_resolving(directory.get(), base::concat(".", path).c_str(), O_PATH, RESOLVE_NO_SYMLINKS);
}

/// Follows no link, since commands have written some of these directories.
Result<Descriptor> make_below(const Descriptor& directory, std::string_view path) {
  if (Descriptor found = pin_below(directory, path)) return found;
  if (path.empty()) return base::system_failure("open the layer");
  const Descriptor parent = CORDON_TRY(make_below(directory, path.substr(0, path.rfind('/'))));
  mkdirat(parent.get(), std::string(base::name_of(path)).c_str(), 0700);
  Descriptor made = pin_below(directory, path);
  if (!made) return base::system_failure("make the layer's directory", path);
  return made;
}

/// An overlay would show what such a mount covers. In a user namespace the kernel refuses that itself.
Result<> check_nothing_is_mounted_within(const std::vector<std::string>& paths) {
  const std::string table = CORDON_TRY(base::read_file("/proc/self/mountinfo", 64 << 20));
  for (const std::string& path : paths) {
    std::string listed = path;
    for (const auto& [letter, code] :
         {std::pair{"\\", "\\134"}, {" ", "\\040"}, {"\t", "\\011"}, {"\n", "\\012"}})
      base::replace_all(listed, letter, code);
    for (const std::string_view line : base::split(table, '\n')) {
      const std::vector<std::string_view> fields = base::split(line, ' ');
      if (fields.size() > 4 && fields[4].starts_with(listed + "/"))
        return fail(codes::io_error, "something is mounted in " + base::quote(path));
    }
  }
  return {};
}

/// Works inside the shared namespace. The layer holds `upper`, with each change at its whole path, and for
/// each lower directory a `work` and a `mount`, with its inode's number, at its path below `lower`.
class OverlayMounter {
 public:
  OverlayMounter(const protocol::Overlay& overlay, SharedOverlay& shared)
      : overlay_(overlay), shared_(shared), layer_(pin_exactly(overlay.layer)) {}

  Result<> take_branches(const std::vector<std::string>& nested) {
    CORDON_TRY(check(layer_.get(), "open", overlay_.layer));
    // Each mount takes most of a millisecond, so one serves for all that it can show.
    const Descriptor base = overlay_.base.empty() ? Descriptor() : pin_exactly(overlay_.base);
    const Result<Descriptor> common = base ? mounted(overlay_.base) : fail(codes::io_error, "");
    const std::optional<std::uint64_t> base_mount = mount_of(base);
    const auto mounted_at = birth_of(pin_below(layer_, place_for(overlay_.base, "work") + "/work"));

    for (const std::string& path : overlay_.paths) {
      // A running command's bind would keep the common mount on a directory that the host has since replaced.
      const Descriptor host = pin_exactly(path);
      const bool is_common = common && base::is_within(path, overlay_.base) && mount_of(host) == base_mount &&
                             birth_of(host) <= mounted_at;
      const Descriptor top =
          is_common ? pin_below(*common, path.substr(overlay_.base.size())) : CORDON_TRY(mounted(path));
      for (const std::string& inner : nested) {
        if (base::is_within(inner, path) && pin_exactly(inner) && !pin_below(top, inner.substr(path.size())))
          return base::system_failure("find in the overlay", inner);
      }
      Descriptor tree(top ? open_tree(top.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH)
                          : -1);
      CORDON_TRY(check(tree.get(), "bind", path));
      shared_.branches.push_back({path, std::move(tree)});
    }
    return {};
  }

 private:
  /// All the same where the filesystem keeps no such time.
  static std::pair<std::int64_t, std::uint32_t> birth_of(const Descriptor& object) {
    struct statx status{};
    statx(object.get(), "", AT_EMPTY_PATH, STATX_BTIME, &status);
    return {status.stx_btime.tv_sec, status.stx_btime.tv_nsec};
  }

  [[nodiscard]] std::string place_for(const std::string& lower, std::string_view part) const {
    const std::optional<struct stat> status = status_of(pin_exactly(lower).get());
    const std::string inode = std::to_string(status ? status->st_ino : 0);
    // A private /tmp is made and removed at each launch, where every directory counts. So one is both.
    if (overlay_.base.empty()) return base::concat("/", base::stable_digest(lower), "-", inode);
    return base::concat("/lower", lower, "/.", part, inode);
  }

  Result<Descriptor> mounted(const std::string& lower) {
    const std::string place = place_for(lower, "mount");
    Descriptor top = CORDON_TRY(make_below(layer_, place));
    const bool is_new = mount_of(top) == mount_of(layer_);
    if (is_new) {
      CORDON_TRY(mount_on(top, lower));
      top = CORDON_TRY(make_below(layer_, place));
    }
    shared_.filesystems.emplace_back(fspick(top.get(), "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH));
    if (!is_new) shared_.refresh();
    return top;
  }

  Result<> mount_on(const Descriptor& point, const std::string& lower) {
    const Descriptor upper = CORDON_TRY(make_below(layer_, "/upper" + lower));
    const Descriptor work = CORDON_TRY(make_below(layer_, place_for(lower, "work")));
    const Descriptor host = pin_exactly(lower);
    const Descriptor mask = CORDON_TRY(mask_for(lower));
    if (const std::optional<struct stat> status = status_of(host.get()))
      chmod(magic_link(upper.get()).c_str(), (status->st_mode & 07777) | 0700);
    // The last mount has left a marker that forbids the next.
    unlinkat(work.get(), "work/incompat/volatile/dirty", 0);
    unlinkat(work.get(), "work/incompat/volatile", AT_REMOVEDIR);
    if (!mount_overlay(point, (mask ? magic_link(mask.get()) + ":" : "") + magic_link(host.get()), upper,
                       work))
      return base::system_failure("mount an overlay of", lower);
    return {};
  }

  /// A layer of whiteouts. Unlike a mount, one also covers a file that the host makes later.
  Result<Descriptor> mask_for(const std::string& lower) {
    Descriptor mask;
    for (const std::string& path : overlay_.masked) {
      if (!base::is_within(path, lower)) continue;
      if (!mask) {
        // The kernel refuses a lower layer that lies within another.
        const std::string place = base::concat("/lower", lower, "/.mask");
        const Descriptor point = CORDON_TRY(make_below(layer_, place));
        CORDON_TRY(
            check(mount("tmpfs", magic_link(point.get()).c_str(), "tmpfs", 0, nullptr), "mount a mask"));
        mask = CORDON_TRY(make_below(layer_, place));
      }
      const Descriptor parent = CORDON_TRY(make_below(mask, base::parent_of(path).substr(lower.size())));
      CORDON_TRY(
          check(mknodat(parent.get(), std::string(base::name_of(path)).c_str(), S_IFCHR, 0), "mask", path));
    }
    return mask;
  }

  const protocol::Overlay& overlay_;
  SharedOverlay& shared_;
  Descriptor layer_;
};

Result<Descriptor> own_mounts() {
  CORDON_TRY(check(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "change mount flags"));
  Descriptor mounts(open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC));
  CORDON_TRY(check(mounts.get(), "hold a mount namespace"));
  return mounts;
}

Result<Descriptor> open_layer_lock(const std::string& layer) {
  const auto open_lock = [&] {
    return Descriptor(openat(pin_exactly(layer).get(), "lock",
                             O_WRONLY | O_CREAT | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC, 0200));
  };
  if (Descriptor lock = open_lock()) return lock;
  mkdirat(pin_exactly(base::parent_of(layer)).get(), std::string(base::name_of(layer)).c_str(), 0700);
  Descriptor lock = open_lock();
  CORDON_TRY(check(lock.get(), "lock", layer));
  return lock;
}

/// `nested` are the host's paths that will be mounted on top, if they lie in the overlay.
Result<SharedOverlay> join_overlay(const protocol::Overlay& overlay, const std::vector<std::string>& nested) {
  if (overlay.paths.empty()) return SharedOverlay();
  const bool is_privileged = has_capability(CAP_SYS_ADMIN);
  if (is_privileged) CORDON_TRY(check_nothing_is_mounted_within(overlay.paths));
  SharedOverlay shared;
  shared.lock = CORDON_TRY(open_layer_lock(overlay.layer));
  const LayerLock lock(shared.lock.get());
  const auto is_joined_or_free = [&] {
    shared.mounts = lock.borrow_mounts();
    return shared.mounts || !lock.has_users();
  };
  // A user that holds nothing is about to end, unless it is in another PID namespace.
  if (!comes_true_within(10'000, [&] { return lock.enter(); }) ||
      !comes_true_within(1000, is_joined_or_free)) {
    return fail(codes::io_error, "a command that cannot be joined is using " + base::quote(overlay.layer));
  }

  const bool is_first = !shared.mounts;
  const uid_t user = geteuid();
  const gid_t group = getegid();
  const int kinds = !is_first ? 0 : is_privileged ? CLONE_NEWNS : CLONE_NEWNS | CLONE_NEWUSER;
  CORDON_TRY(in_helper_process(kinds, [&]() -> Result<> {
    if ((kinds & CLONE_NEWUSER) != 0) CORDON_TRY(map_own_ids(user, group));
    if (is_first) shared.mounts = CORDON_TRY(own_mounts());
    if (!is_first) {
      join_owner_of(shared.mounts.get());
      CORDON_TRY(check(setns(shared.mounts.get(), CLONE_NEWNS), "join the overlay of a running command"));
    }
    return OverlayMounter(overlay, shared).take_branches(nested);
  }));
  if (!lock.announce(shared.mounts.get())) return base::system_failure("lock", overlay.layer);
  lock.leave();
  return shared;
}

}  // namespace

void SharedOverlay::refresh() const {
  for (const Descriptor& each : filesystems)
    fsconfig(each.get(), FSCONFIG_CMD_RECONFIGURE, nullptr, nullptr, 0);
}

bool mount_overlay(const Descriptor& place, const std::string& lower, const Descriptor& upper,
                   const Descriptor& work) {
  // Without `volatile`, unmounting would wait for every unwritten byte on the disk.
  const std::string options =
      base::concat("volatile,userxattr,index=off,lowerdir=", lower, ",upperdir=", magic_link(upper.get()),
                   ",workdir=", magic_link(work.get()));
  return mount("cordon", magic_link(place.get()).c_str(), "overlay", MS_NODEV | MS_NOSUID, options.c_str()) ==
         0;
}

void Overlays::join(const protocol::Plan& plan) {
  if (!base::contains(plan.backends, protocol::Backend::namespaces) || plan.files.overlaid().empty()) return;
  // Inside another sandbox, trying would count as a refusal there.
  if (!examine_backend(plan, protocol::Backend::namespaces)) return;
  std::vector<std::string> nested = plan.files.write;
  base::append(nested, plan.network.allow_sockets);
  caches_ = join_overlay(plan.files.caches, nested).value_or(SharedOverlay());
  base::append(nested, plan.files.caches.paths);
  temp_ = join_overlay(plan.files.temp, nested).value_or(SharedOverlay());
}

protocol::Plan Overlays::settle(protocol::Plan plan, protocol::Backend backend) const {
  if (backend != protocol::Backend::namespaces || caches_.branches.empty()) plan.files.caches = {};
  if (backend != protocol::Backend::namespaces || temp_.branches.empty()) plan.files.temp = {};
  // It lies in a writable root.
  if (!plan.files.temp.paths.empty()) plan.files.trusted.push_back(plan.files.temp.layer);
  base::append(plan.environment.changes, plan.files.caches.paths.empty() ? plan.environment.without_caches
                                                                         : plan.environment.with_caches);
  if (const std::vector<std::string>& first = plan.environment.without_mounts;
      !protocol::uses_mounts(backend))
    plan.environment.changes.insert(plan.environment.changes.begin(), first.begin(), first.end());
  plan.environment.with_caches = plan.environment.without_caches = {};
  return plan;
}

OverlayLinks Overlays::links() const {
  OverlayLinks links{.temp_lock = temp_.lock.get(), .caches_lock = caches_.lock.get()};
  for (const SharedOverlay* overlay : {&temp_, &caches_}) {
    for (const auto& [path, tree] : overlay->branches) links.branches.push_back({path, tree.get()});
  }
  return links;
}

}  // namespace cordon::launcher
