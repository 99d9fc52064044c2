#include "launcher/linux/confine/landlock.hpp"

#include <linux/landlock.h>

#include <set>

#include "base/files.hpp"
#include "base/listing.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "launcher/linux/confine/inherited.hpp"

namespace cordon::launcher {
namespace {

namespace abi = protocol::landlock_abi;
using Rights = std::uint64_t;

// Debian 12's headers stop at ABI 2.
constexpr Rights truncate_right = 1 << 14;
constexpr Rights device_ioctl_right = 1 << 15;
constexpr Rights socket_path_right = 1 << 16;
constexpr Rights bind_tcp_right = 1 << 0;
constexpr Rights connect_tcp_right = 1 << 1;
constexpr std::uint64_t abstract_socket_scope = 1 << 0;
constexpr std::uint64_t signal_scope = 1 << 1;

struct RulesetAttributes {
  Rights filesystem = 0;
  Rights network = 0;
  std::uint64_t scopes = 0;
};

constexpr Rights read_right = LANDLOCK_ACCESS_FS_READ_FILE;
constexpr Rights list_right = LANDLOCK_ACCESS_FS_READ_DIR;
constexpr Rights use_file = read_right | LANDLOCK_ACCESS_FS_WRITE_FILE | truncate_right | device_ioctl_right;
constexpr Rights change_names = LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
                                LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_DIR |
                                LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK |
                                LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_BLOCK |
                                LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REFER;

/// On a mount backend these back up the mounts, which cover only what exists at launch.
std::vector<std::string> hidden_by_landlock(const protocol::Plan& plan,
                                            const protocol::BackendFeatures& features) {
  std::vector<std::string> paths = plan.files.hide;
  const base::PathSet roots(plan.files.write);
  const protocol::HomeRules& home = plan.files.home;
  // A private home that is a mount has nothing that was not put there.
  std::erase_if(paths, [&](const std::string& path) { return roots.covers(path) || home.holds(path); });
  if (!home.path.empty() && !protocol::uses_mounts(features.backend)) paths.push_back(home.path);
  return paths;
}

RulesetAttributes negotiate(const protocol::Plan& plan, const protocol::BackendFeatures& features) {
  RulesetAttributes handled{.filesystem = use_file | change_names};
  if (hidden_by_landlock(plan, features).empty()) handled.filesystem &= ~read_right;
  if (plan.files.limit_reads) handled.filesystem |= read_right | list_right;
  if (features.landlock_abi < abi::reparenting) handled.filesystem &= ~Rights{LANDLOCK_ACCESS_FS_REFER};
  // This costs every read a walk up its path, but mounts do not cover a descriptor that arrives over a
  // socket.
  if (features.landlock_abi < abi::truncation) handled.filesystem &= ~truncate_right;
  if (features.landlock_abi < abi::device_ioctls) handled.filesystem &= ~device_ioctl_right;
  if (features.landlock_abi >= abi::scopes) handled.scopes = signal_scope;
  if (protocol::brokers_tcp(plan, features)) handled.network = bind_tcp_right | connect_tcp_right;
  if (plan.network.guard_sockets) {
    if (features.landlock_abi >= abi::socket_paths) handled.filesystem |= socket_path_right;
    if (features.landlock_abi >= abi::scopes && protocol::allows_no_abstract_socket(plan))
      handled.scopes |= abstract_socket_scope;
  }
  return handled;
}

class Ruleset {
 public:
  explicit Ruleset(const RulesetAttributes& handled)
      : descriptor(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)),
        handled_(handled.filesystem) {}

  /// A rule that cannot be added only leaves the command with less.
  bool allow(int object, Rights rights) const {
    if ((rights & (change_names | list_right)) != 0) {
      const std::optional<struct stat> status = status_of(object);
      if (!status) return false;
      if (!S_ISDIR(status->st_mode)) rights &= ~(change_names | list_right);
    }
    const landlock_path_beneath_attr rule{.allowed_access = rights & handled_, .parent_fd = object};
    return rule.allowed_access == 0 ||
           syscall(SYS_landlock_add_rule, descriptor.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
  }

  void allow_if_present(const char* path, Rights rights) const {
    if ((rights & handled_) == 0) return;
    if (const Descriptor object = pin(AT_FDCWD, path)) allow(object.get(), rights);
  }

  [[nodiscard]] bool handles(Rights rights) const { return (handled_ & rights) != 0; }

  Descriptor descriptor;

 private:
  Rights handled_;
};

using Inodes = std::set<std::pair<dev_t, ino_t>>;

/// A rule stays with an inode, so no other mount of a directory above a hidden path may get one.
Inodes directories_above(const std::vector<std::string>& paths) {
  Inodes found;
  base::PathSet seen;
  for (std::string path : paths) {
    for (struct stat status{}; !base::is_root(path) && seen.insert(path = base::parent_of(path));) {
      if (lstat(path.c_str(), &status) == 0) found.emplace(status.st_dev, status.st_ino);
    }
  }
  return found;
}

/// Landlock only grants, so hiding a path means granting each sibling on the way down to it. `kind` is what a
/// listing has said, which saves most system calls.
void allow_reads_around(const Ruleset& ruleset, const std::string& path, const base::PathSet& hidden,
                        const Inodes& above, base::FileKind kind = base::FileKind::regular) {
  // As in the mounts' view, the host's many devices are closed. Those that are open have rules of their own.
  const bool is_device = kind == base::FileKind::other && path.starts_with("/dev/") && path != console_path;
  if (is_device || kind == base::FileKind::link || hidden.contains(path)) return;
  const Descriptor object = pin(AT_FDCWD, path.c_str(), O_NOFOLLOW);
  const std::optional<struct stat> status = status_of(object.get());
  // Root could read a hidden file's blocks from the disk.
  if (!status || S_ISLNK(status->st_mode) || S_ISBLK(status->st_mode)) return;
  if (hidden.has_any_within(path) || path == "/dev" || above.contains({status->st_dev, status->st_ino})) {
    for (const base::Listing::Entry& entry :
         base::read_listing(path, SIZE_MAX).value_or(base::Listing()).entries)
      allow_reads_around(ruleset, base::child_of(path, entry.name), hidden, above, entry.kind);
  } else {
    ruleset.allow(object.get(), read_right);
  }
}

void allow_devices(const Ruleset& ruleset, const protocol::Plan& plan,
                   const protocol::BackendFeatures& features) {
  for (const char* device : harmless_devices) ruleset.allow_if_present(device, use_file);
  ruleset.allow_if_present("/dev/ptmx", use_file);
  // On the host's /dev/pts this would open the user's other terminals, so there the watch hands out ptys.
  if (protocol::uses_mounts(features.backend) || !features.watch)
    ruleset.allow_if_present("/dev/pts", use_file);
  if (protocol::uses_mounts(features.backend) && plan.files.private_shared_memory) {
    ruleset.allow_if_present("/dev/shm", use_file | change_names);
  }
}

/// So that /dev/stdout and the like can be opened again.
void allow_inherited(const Ruleset& ruleset) {
  for (int descriptor = 0; descriptor < 3; ++descriptor) {
    const int flags = fcntl(descriptor, F_GETFL);
    if (flags < 0 || (flags & O_PATH) != 0) continue;
    if ((flags & O_ACCMODE) == O_RDONLY) continue;
    ruleset.allow(descriptor, isatty(descriptor) != 0 ? use_file : use_file & ~read_right);
  }
}

}  // namespace

int landlock_version() {
  return std::max(0L, syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION));
}

Result<Descriptor> build_ruleset(const protocol::Plan& plan, const protocol::BackendFeatures& features) {
  Ruleset ruleset(negotiate(plan, features));
  CORDON_TRY(check(ruleset.descriptor.get(), "create a Landlock ruleset"));
  std::vector<std::string> roots = plan.files.overlaid();
  base::append(roots, plan.files.write);
  for (const std::string& root : roots) {
    const Descriptor object = pin_exactly(root);
    if (!object || !ruleset.allow(object.get(), use_file | change_names | list_right))
      return base::system_failure("grant", root);
  }
  for (const std::string& root : plan.files.read) {
    const Descriptor object = pin_exactly(root);
    if (!object || !ruleset.allow(object.get(), read_right | list_right))
      return base::system_failure("grant", root);
  }
  if (!plan.files.limit_reads) allow_devices(ruleset, plan, features);
  allow_inherited(ruleset);
  if (ruleset.handles(socket_path_right)) {
    for (const std::string& path : plan.network.allow_sockets) {
      if (const Descriptor object = path.starts_with('/') ? pin_exactly(path) : Descriptor()) {
        ruleset.allow(object.get(), socket_path_right);
      }
    }
  }
  const std::vector<std::string> closed = hidden_by_landlock(plan, features);
  const Inodes above = directories_above(closed);
  if (!closed.empty()) allow_reads_around(ruleset, "/", base::PathSet(closed), above);
  if (!protocol::uses_mounts(features.backend)) {
    const base::PathSet hidden(plan.files.hide);
    for (const std::string& path : plan.files.home.shown) allow_reads_around(ruleset, path, hidden, above);
  }
  return std::move(ruleset.descriptor);
}

bool enter_ruleset(int ruleset) {
  return syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
}

}  // namespace cordon::launcher
