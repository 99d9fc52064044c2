#include "launcher/linux/watch/resolve.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/path.hpp"
#include "base/text.hpp"
#include "launcher/linux/watch/descriptor_paths.hpp"
#include "launcher/linux/watch/own_failure.hpp"

namespace cordon::launcher {
namespace {

constexpr int max_links = 40;
constexpr ino_t proc_root_inode = 1;

bool is_in_proc(int descriptor) {
  struct statfs filesystem{};
  return required(fstatfs(descriptor, &filesystem) == 0) && filesystem.f_type == PROC_SUPER_MAGIC;
}

Resolved failure(int error) {
  return {.error = error};
}

Resolved describe(Descriptor object, std::optional<std::string> path) {
  Resolved found{.object = std::move(object)};
  if (!required(path && fstat(found.object.get(), &found.status) == 0)) return failure(errno);
  found.path = *std::move(path);
  return found;
}

Resolved describe(Descriptor object) {
  std::optional<std::string> path = whole_path_of(object.get());
  return describe(std::move(object), std::move(path));
}

/// One component at a time, because /proc/self must mean the caller and an absent name must still get a path.
class Walk {
 public:
  Walk(const Name& name, Caller& caller, const PathRules& paths, Descriptor start)
      : caller_(caller),
        paths_(paths),
        here_(std::move(start)),
        rest_(name.path),
        follow_last_(name.follow) {}

  Resolved run() {
    bool must_be_directory = false;
    while (rest_.find_first_not_of('/') != std::string::npos) {
      rest_.erase(0, rest_.find_first_not_of('/'));
      const std::string name = rest_.substr(0, rest_.find('/'));
      rest_.erase(0, name.size());
      const bool is_last = rest_.find_first_not_of('/') == std::string::npos;
      must_be_directory = !rest_.empty();

      Descriptor next = looked_up(pin(here_.get(), name.c_str(), O_NOFOLLOW));
      const std::optional<struct stat> status = next ? required(status_of(next.get())) : std::nullopt;
      if (!status) return dead_end(errno, name, is_last);
      parent_.reset();
      if (!S_ISLNK(status->st_mode) || (!must_be_directory && !follow_last_)) {
        Descriptor before = std::exchange(here_, std::move(next));
        if (name != "." && name != "..") parent_ = std::move(before);
        last_name_ = name;
      } else if (const int error = follow(name, next.get())) {
        return failure(error);
      }
    }
    Resolved found = arrive();
    if (found.object && must_be_directory && !S_ISDIR(found.status.st_mode)) return failure(ENOTDIR);
    return found;
  }

 private:
  Resolved arrive() {
    std::optional<std::string> path = short_path_of(here_.get());
    // A file that was replaced just now has lost its name or its mount, and the call will meet the new one.
    const bool was_replaced = parent_ && path && (path == "/" || path->ends_with(" (deleted)"));
    if (was_replaced || (!path && errno == ENAMETOOLONG)) {
      path = whole_path_of(parent_ ? parent_.get() : here_.get());
      if (path && parent_) path = base::child_of(*path, last_name_);
    }
    Resolved found = describe(std::move(here_), std::move(path));
    found.parent = std::move(parent_);
    return found;
  }

  Resolved dead_end(int error, const std::string& name, bool is_last) {
    parent_.reset();
    Resolved directory = describe(std::move(here_));
    Resolved absent = failure(error);
    if (!directory.path.starts_with('/') || directory.status.st_nlink == 0) return absent;
    if (!paths_.may_read(directory.path).allowed || (error == ENOENT && is_last)) {
      absent.path = base::child_of(directory.path, is_last ? name : name + rest_);
      if (is_last) absent.parent = std::move(directory.object);
    }
    return absent;
  }

  int follow(const std::string& name, int link) {
    if (++links_ > max_links) return ELOOP;
    const bool in_proc = is_in_proc(link);
    if (in_proc && required(status_of(here_.get())).value_or(Stat{}).st_ino != proc_root_inode)
      return jump(name);
    std::optional<std::string> target;
    if (in_proc && (name == "self" || name == "thread-self")) {
      target = std::to_string(caller_.process());
      if (name != "self") *target += "/task/" + std::to_string(caller_.thread());
    } else {
      target = looked_up(read_link(link, ""));
    }
    if (!target || target->empty()) return ENOENT;
    if (target->starts_with('/')) here_ = required(pin(AT_FDCWD, "/"));
    rest_.insert(0, *target);
    return 0;
  }

  /// A link such as /proc/PID/fd/3 leads to an object, not to a path. This process can follow those of
  /// processes outside the sandbox, which the caller cannot.
  int jump(const std::string& name) {
    const std::string directory = required(short_path_of(here_.get())).value_or("");
    const std::vector<std::string_view> parts = base::split(directory, '/');
    const std::optional<pid_t> owner =
        parts.size() >= 2 && parts[0] == "proc" ? base::parse_number<pid_t>(parts[1]) : std::nullopt;
    if (!owner || (*owner != caller_.thread() && !is_in_sandbox(*owner))) return EACCES;
    here_ = looked_up(pin(here_.get(), name.c_str()));
    return here_ ? 0 : errno;
  }

  using Stat = struct stat;

  Caller& caller_;
  const PathRules& paths_;
  Descriptor here_;
  /// Where `last_name_` was found, if that is how we got here.
  Descriptor parent_;
  std::string last_name_;
  std::string rest_;
  bool follow_last_;
  int links_ = 0;
};

Resolved resolve_descriptor(const Name& name, Caller& caller) {
  const bool must_be_open = name.form == Name::Form::open_descriptor;
  if (name.directory < 0 && (must_be_open || name.directory != AT_FDCWD)) return failure(EBADF);
  Caller::Borrowed borrowed = caller.borrow(name.directory);
  if (!borrowed.descriptor) return failure(errno);
  // On the caller's own open file, the kernel makes this check itself.
  if (must_be_open && !borrowed.is_same_description && !caller.is_really_open(name.directory))
    return failure(EBADF);
  Resolved found = describe(std::move(borrowed.descriptor));
  found.is_same_description = must_be_open && borrowed.is_same_description;
  return found;
}

}  // namespace

Resolved resolve(const Name& name, Caller& caller, const PathRules& paths, Parent parent) {
  if (name.form != Name::Form::path) return resolve_descriptor(name, caller);
  Descriptor start =
      name.path.starts_with('/') ? required(pin(AT_FDCWD, "/")) : caller.borrow(name.directory).descriptor;
  if (!start) return failure(errno);

  const int flags = O_PATH | (name.follow ? 0 : O_NOFOLLOW);
  Descriptor object = looked_up(open_resolving(start.get(), name.path.c_str(), flags, RESOLVE_NO_MAGICLINKS));
  const bool was_forbidden = !object && errno == EACCES;
  if (object && parent == Parent::not_needed) {
    std::optional<std::string> path = short_path_of(object.get());
    if (path && !base::is_within(*path, "/proc")) return describe(std::move(object), std::move(path));
  }
  object.reset();
  Resolved walked = Walk(name, caller, paths, std::move(start)).run();
  // The kernel may refuse to follow a link that the walk merely reads (fs.protected_symlinks).
  if (was_forbidden && walked.object && !name.path.starts_with("/proc/") && !name.path.starts_with("/dev/")) {
    return failure(EACCES);
  }
  return walked;
}

PlainPath resolve_plain(const Name& name, const Caller& caller) {
  std::optional<std::string> path =
      name.path.starts_with('/') ? "/" : short_path_of(name.directory, caller.thread());
  if (!path || !path->starts_with('/')) return {};
  int descents = 0;
  for (std::string_view rest = name.path; !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
    if (part.empty() || part == ".") continue;
    if (part == "..") {
      if (descents > 0) return {};
      path = base::parent_of(*path);
      continue;
    }
    if (path->size() > 1) *path += '/';
    *path += part;
    ++descents;
  }
  const bool follow_last = name.follow || name.path.ends_with('/') || name.path.ends_with("/.");
  if (descents <= (follow_last ? 0 : 1)) return {*std::move(path)};
  // The kernel is about to look up the last component anyway, and if it is absent there is nothing to close.
  const int flags = O_PATH | (follow_last ? 0 : O_NOFOLLOW);
  const bool exists = static_cast<bool>(open_resolving(AT_FDCWD, path->c_str(), flags, RESOLVE_NO_SYMLINKS));
  return exists || errno == ENOENT ? PlainPath{*std::move(path), exists} : PlainPath{};
}

bool may_access(const Descriptor& object, int access) {
  return looked_up(faccessat(AT_FDCWD, magic_link(object.get()).c_str(), access, AT_EACCESS) == 0);
}

}  // namespace cordon::launcher
