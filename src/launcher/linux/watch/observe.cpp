#include "launcher/linux/watch/observe.hpp"

#include <sys/xattr.h>

#include <cstdio>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "launcher/linux/watch/descriptor_paths.hpp"
#include "launcher/linux/watch/own_failure.hpp"

namespace cordon::launcher {
namespace {

/// Pipes, memory files and the like, which no rule about paths concerns.
bool has_no_name(const Resolved& target) {
  // A file that is being replaced loses its last link before it loses its name.
  return !target.path.starts_with('/') ||
         (target.object && target.status.st_nlink == 0 && target.path.ends_with(" (deleted)"));
}

bool is_nonempty_directory(const Resolved& target) {
  return S_ISDIR(target.status.st_mode) && !base::list_directory(magic_link(target.object.get())).empty();
}

bool crosses_filesystems(const Resolved& source, const Resolved& target) {
  if (!source.parent || !target.parent) return false;
  const std::optional<struct stat> from = required(status_of(source.parent.get()));
  const std::optional<struct stat> to = required(status_of(target.parent.get()));
  return from && to && from->st_dev != to->st_dev;
}

/// It goes by descriptors, since a path may be too long to use, or lead through a closed directory.
struct Examination {
  [[nodiscard]] Refusals examine() const {
    if (has_no_name(target)) return {};
    const char* const operation = operation_of(call.action);
    bool would_succeed = false;
    switch (call.action) {
      case Action::open:
        return examine_open();
      case Action::rename:
        return examine_rename();
      case Action::link:
        return examine_link();
      case Action::unlink:
        would_succeed = could_remove(target) && !S_ISDIR(target.status.st_mode);
        break;
      case Action::rmdir:
        would_succeed =
            could_remove(target) && S_ISDIR(target.status.st_mode) && !is_nonempty_directory(target);
        break;
      case Action::mknod:
        would_succeed = could_create() && !S_ISCHR(call.mode) && !S_ISBLK(call.mode);
        break;
      default:
        would_succeed = changes_metadata(call.action) ? target.object && could_change() : could_create();
    }
    // What lies below a hidden path cannot be seen from in here. `mkdir -p` passes through a private home.
    if (!would_succeed &&
        (paths.may_read(target.path).allowed || (call.action == Action::mkdir && target.object)))
      return {};
    Refusals found = refusal_of(operation, target.path, effect_of(call));
    // A directory that does not exist yet can be granted itself.
    if (call.action == Action::mkdir && !found.empty() && found[0].rule == rules::mode)
      found[0].remedy = target.path;
    return found;
  }

  [[nodiscard]] Refusals examine_open() const {
    const bool creates = (call.flags & O_CREAT) != 0;
    const bool writes = (call.flags & (O_WRONLY | O_RDWR | O_TRUNC)) != 0;
    // A restricted openat2 may refuse a way that the watch has followed.
    if (call.number != 0) {
      const Descriptor start = caller.borrow(call.target.directory).descriptor;
      const bool reachable = looked_up(open_resolving(start.get(), call.target.path.c_str(), O_PATH,
                                                      call.number & ~RESOLVE_CACHED)) ||
                             errno == ENOENT;
      if (!reachable) return {};
    }
    if (!paths.may_read(target.path).allowed) return refusal_of("write", target.path, Effect::modify);
    if (!target.object) {
      const bool possible = creates && !call.target.path.ends_with('/') && could_create();
      return possible ? refusal_of("create", target.path, Effect::name) : Refusals{};
    }
    const mode_t type = target.status.st_mode & S_IFMT;
    if (call.makes_unnamed_file()) {
      const bool possible = type == S_IFDIR && permits(target.object, W_OK | X_OK);
      return possible ? refusal_of("create", target.path, Effect::modify) : Refusals{};
    }
    if (!writes || (creates && (call.flags & O_EXCL) != 0) || (call.flags & O_DIRECTORY) != 0) return {};
    if (type == S_IFDIR || type == S_IFLNK || type == S_IFSOCK || is_handed_in()) return {};
    const int needed = (call.flags & O_ACCMODE) == O_WRONLY ? W_OK : R_OK | W_OK;
    return permits(target.object, needed) ? refusal_of("write", target.path, Effect::modify) : Refusals{};
  }

  [[nodiscard]] Refusals examine_rename() const {
    if (has_no_name(source)) return {};
    if (paths.may_read(source.path).allowed && paths.may_read(target.path).allowed) {
      if (!could_remove(source) || crosses_filesystems(source, target)) return {};
      const bool exchanges = (call.flags & RENAME_EXCHANGE) != 0;
      const bool can_be_replaced = (call.flags & RENAME_NOREPLACE) == 0 && !is_nonempty_directory(target) &&
                                   S_ISDIR(source.status.st_mode) == S_ISDIR(target.status.st_mode);
      if (target.object ? !could_remove(target) || !(exchanges || can_be_replaced)
                        : exchanges || !could_create()) {
        return {};
      }
    }
    Refusals found = refusal_of("rename", source.path, Effect::subtree);
    base::append(found, refusal_of("rename", target.path, Effect::subtree));
    return found;
  }

  [[nodiscard]] Refusals examine_link() const {
    if (!source.object || S_ISDIR(source.status.st_mode) || !source.path.starts_with('/')) return {};
    if (paths.may_read(target.path).allowed && (!could_create() || crosses_filesystems(source, target)))
      return {};
    if (Refusals found = refusal_of("link", target.path, Effect::subtree); !found.empty()) return found;

    // A new name inside for a file outside would make that file writable. Most tools then copy it instead.
    if (!credentials.owns(source.status) && !permits(source.object, R_OK | W_OK)) return {};
    Refusals found = refusal_of("link", source.path, Effect::name);
    for (protocol::Refusal& refusal : found) {
      refusal.noise = protocol::Noise::if_command_succeeds;
      // Between two writable mounts the link would still fail.
      if (protocol::uses_mounts(backend) && refusal.rule == rules::mode) refusal.remedy.clear();
    }
    return found;
  }

  [[nodiscard]] Refusals refusal_of(const char* operation, const std::string& path, Effect effect) const {
    const PathRules::Verdict verdict = paths.may_write(path, effect);
    if (verdict.allowed) return {};
    protocol::Refusal refusal{.operation = operation, .path = path, .rule = std::string(verdict.rule)};
    if (verdict.rule == rules::mode || verdict.rule == rules::hide) {
      refusal.remedy = effect == Effect::modify ? path : base::parent_of(path);
    } else if (verdict.rule == rules::protect) {
      refusal.remedy = base::is_within(path, verdict.path) ? verdict.path : path;
    }
    return {refusal};
  }

  [[nodiscard]] bool permits(const Descriptor& object, int access) const {
    // The kernel checks permissions before it notices that the mount is read-only.
    return may_access(object, access) || (errno == EROFS && protocol::uses_mounts(backend));
  }

  [[nodiscard]] bool could_create() const {
    return !target.object && target.parent && !base::is_within(target.path, "/proc") &&
           !base::is_within(target.path, "/sys") && permits(target.parent, W_OK | X_OK);
  }

  [[nodiscard]] bool could_remove(const Resolved& name) const {
    if (!name.object || !name.parent || !permits(name.parent, W_OK | X_OK)) return false;
    const std::optional<struct stat> parent = required(status_of(name.parent.get()));
    return !parent || (parent->st_mode & S_ISVTX) == 0 || credentials.owns(*parent) ||
           credentials.owns(name.status);
  }

  [[nodiscard]] bool could_change() const {
    const struct stat& file = target.status;
    const bool owns = credentials.owns(file);
    switch (call.action) {
      case Action::truncate:
        return S_ISREG(file.st_mode) && permits(target.object, W_OK);
      case Action::chmod:
        return owns && !S_ISLNK(file.st_mode);
      case Action::chown: {
        const bool keeps_user = call.user == UINT32_MAX || call.user == file.st_uid;
        const bool own_group = call.group == UINT32_MAX || call.group == file.st_gid ||
                               call.group == credentials.group ||
                               base::contains(credentials.groups, call.group);
        return (credentials.capabilities & capability(CAP_CHOWN)) != 0 || (owns && keeps_user && own_group);
      }
      case Action::utimensat: {
        const bool is_now =
            !call.times || ((*call.times)[0].tv_nsec == UTIME_NOW && (*call.times)[1].tv_nsec == UTIME_NOW);
        return owns || (is_now && permits(target.object, W_OK));
      }
      case Action::set_attribute:
      case Action::remove_attribute: {
        const bool present = looked_up(
            getxattr(magic_link(target.object.get()).c_str(), call.attribute.c_str(), nullptr, 0) >= 0);
        if (!present && (errno == ENOTSUP || call.action == Action::remove_attribute)) return false;
        if ((call.flags & (present ? XATTR_CREATE : XATTR_REPLACE)) != 0) return false;
        if (!call.attribute.starts_with("user."))
          return call.attribute.starts_with("system.") ? owns : credentials.user == 0;
        return (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)) && permits(target.object, W_OK);
      }
      default:
        return owns;
    }
  }

  [[nodiscard]] bool is_handed_in() const {
    if (base::contains(harmless_devices, target.path) || target.path == "/dev/ptmx") return true;
    for (int descriptor = 0; descriptor < 3; ++descriptor) {
      const std::optional<struct stat> file = looked_up(status_of(descriptor));
      if (!file || !is_same_file(*file, target.status) ||
          (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY)
        continue;
      // On a mount backend, only the descriptor's own link leads round the read-only view.
      if (may_access(target.object, W_OK)) return true;
    }
    return false;
  }

  const PathRules& paths;
  protocol::Backend backend;
  Caller& caller;
  const Credentials& credentials;
  const Call& call;
  const Resolved& target;
  const Resolved& source;
};

}  // namespace

Effect effect_of(const Call& call) {
  if (call.action == Action::open || changes_metadata(call.action)) return Effect::modify;
  return has_source(call.action) || call.action == Action::symlink ? Effect::subtree : Effect::name;
}

const char* operation_of(Action action) {
  if (action == Action::ioctl || action == Action::set_file_flags) return "chattr";
  // The table lists the plainest call of each kind first.
  const Action named = action == Action::utimensat ? Action::utimes : action;
  return std::ranges::find(syscall_table(), named, &Syscall::action)->name;
}

bool is_on_allowed_descriptor(const Syscall& entry, const seccomp_data& call, const Caller& caller,
                              const PathRules& paths, CallPaths& found) {
  const Operand target = entry.target;
  if (!changes_metadata(entry.action) || target.directory < 0 ||
      (target.path >= 0 && call.args[target.path] != 0))
    return false;
  found.target = short_path_of(static_cast<int>(call.args[target.directory]), caller.thread()).value_or("");
  return paths.may_write(found.target, Effect::modify).allowed;
}

bool is_plainly_allowed(const Call& call, const Caller& caller, const PathRules& paths, CallPaths& found) {
  if (call.action == Action::open) {
    const bool writes =
        (call.flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)) != 0 && (call.flags & O_PATH) == 0;
    if (!writes || base::contains(harmless_devices, call.target.path)) return true;
  }
  if (has_source(call.action)) {
    if (call.source.form == Name::Form::path) found.source = resolve_plain(call.source, caller).path;
    if (!paths.may_write(found.source, effect_of(call)).allowed) return false;
  }
  PlainPath target = resolve_plain(call.target, caller);
  if (!paths.may_write(target.path, effect_of(call)).allowed) return false;
  // Some programs try to make the directory of each file, which changes nothing.
  if (call.action != Action::mkdir || target.exists != true) found.target = std::move(target.path);
  if (target.exists == false) found.free_at = journal::current_time();
  return true;
}

Refusals find_refusals(const Call& call, const CallNames& names, const PathRules& paths,
                       protocol::Backend backend, Caller& caller, const Credentials& credentials) {
  return Examination{paths, backend, caller, credentials, call, names.target, names.source}.examine();
}

}  // namespace cordon::launcher
