#include "launcher/linux/watch/host_calls.hpp"

#include <cstdio>
#include <mutex>

#include "base/path.hpp"
#include "launcher/linux/watch/mediate.hpp"

namespace cordon::launcher {
namespace {

bool makes_unnamed_file(const Call& call) {
  return (call.flags & O_TMPFILE) == O_TMPFILE;
}

/// `rmdir("a/.")` leads the watch to a name that the kernel would not act on.
bool is_last_component(const Name& name, const Resolved& found) {
  const std::string_view text = std::string_view(name.path).substr(0, name.path.find_last_not_of('/') + 1);
  return found.parent && text.substr(text.rfind('/') + 1) == base::name_of(found.path);
}

/// The umask belongs to the process, so one worker at a time takes on a caller's. The owner's part is left
/// out, since other threads are making the undo store's files.
class BorrowedUmask {
 public:
  explicit BorrowedUmask(mode_t mask) : lock_(mutex), own_(umask(mask & ~S_IRWXU)) {}
  BorrowedUmask(const BorrowedUmask&) = delete;
  BorrowedUmask& operator=(const BorrowedUmask&) = delete;
  ~BorrowedUmask() { umask(own_); }

 private:
  static inline std::mutex mutex;
  std::scoped_lock<std::mutex> lock_;
  mode_t own_;
};

class HostCall {
 public:
  HostCall(int root, const Call& call, const CallNames& names, mode_t mask)
      : root_(root), call_(call), target_(names.target), source_(names.source), mask_(mask) {}

  std::optional<Response> make() const {
    if (call_.action == Action::open) return target_.object ? open_existing() : create();
    if (!changes_metadata(call_.action)) return change_name();
    if (target_.is_same_description && (fcntl(target_.object.get(), F_GETFL) & O_PATH) != 0)
      return Response{EBADF};
    Resolved on_host{.object = find(target_.path, target_.object), .status = target_.status};
    if (!on_host.object) return std::nullopt;
    return Response{Mediator::perform(call_, on_host)};
  }

 private:
  /// The host's way to the object that the command sees at `path`.
  [[nodiscard]] Descriptor find(const std::string& path, const Descriptor& seen) const {
    Descriptor found = open_resolving(root_, ("." + path).c_str(), O_PATH | O_NOFOLLOW,
                                      RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH);
    const std::optional<struct stat> ours = status_of(found.get());
    const std::optional<struct stat> theirs = status_of(seen.get());
    return ours && theirs && is_same_file(*ours, *theirs) ? std::move(found) : Descriptor();
  }

  [[nodiscard]] mode_t for_owner(mode_t mode) const { return mode & ~(mask_ & S_IRWXU); }

  [[nodiscard]] Descriptor directory_of(const Resolved& name) const {
    return find(base::parent_of(name.path), name.parent);
  }

  [[nodiscard]] Response hand_in(int directory, const std::string& name, std::uint32_t flags) const {
    Descriptor file(
        openat(directory, name.c_str(), static_cast<int>(flags) | O_CLOEXEC, for_owner(call_.mode)));
    return {file ? 0 : errno, std::move(file), (call_.flags & O_CLOEXEC) != 0};
  }

  [[nodiscard]] std::optional<Response> open_existing() const {
    const Descriptor object = find(target_.path, target_.object);
    if (!object) return std::nullopt;
    if (!makes_unnamed_file(call_))
      return hand_in(AT_FDCWD, magic_link(object.get()), call_.flags & ~(O_CREAT | O_EXCL | O_NOFOLLOW));
    const BorrowedUmask mask(mask_);
    return hand_in(object.get(), ".", call_.flags);
  }

  [[nodiscard]] std::optional<Response> create() const {
    const Descriptor directory = directory_of(target_);
    if (!directory) return std::nullopt;
    const BorrowedUmask mask(mask_);
    // Whatever has got the name since may be no regular file.
    Response made = hand_in(directory.get(), std::string(base::name_of(target_.path)), call_.flags | O_EXCL);
    if (made.error == EEXIST && (call_.flags & O_EXCL) == 0) return std::nullopt;
    return made;
  }

  /// Keeps a final slash, which asks for a directory.
  static std::string name_in_directory(const Name& name, const Resolved& found) {
    return std::string(base::name_of(found.path)) + (name.path.ends_with('/') ? "/" : "");
  }

  [[nodiscard]] std::optional<Response> change_name() const {
    // So that no other granted call can move a directory between finding it and using it.
    static std::mutex moving;
    const std::unique_lock lock =
        has_source(call_.action) ? std::unique_lock(moving) : std::unique_lock<std::mutex>();
    const Descriptor directory = directory_of(target_);
    // Only a file that O_TMPFILE made can get a name while it has none, and only on its own mount.
    const Descriptor from = call_.action == Action::rename ? directory_of(source_)
                            : call_.action != Action::link ? Descriptor()
                            : source_.status.st_nlink == 0
                                ? Descriptor(fcntl(source_.object.get(), F_DUPFD_CLOEXEC, 0))
                                : find(source_.path, source_.object);
    if (!directory || (!from && has_source(call_.action))) return std::nullopt;
    const std::string name = name_in_directory(call_.target, target_);
    return Response{change_name(directory.get(), name.c_str(), from.get()) == 0 ? 0 : errno};
  }

  [[nodiscard]] int change_name(int directory, const char* name, int from) const {
    switch (call_.action) {
      case Action::unlink:
      case Action::rmdir:
        return unlinkat(directory, name, call_.action == Action::rmdir ? AT_REMOVEDIR : 0);
      case Action::symlink:
        return symlinkat(call_.bytes.c_str(), directory, name);
      case Action::rename:
        return renameat2(from, name_in_directory(call_.source, source_).c_str(), directory, name,
                         call_.flags);
      case Action::link:
        return linkat(AT_FDCWD, magic_link(from).c_str(), directory, name, AT_SYMLINK_FOLLOW);
      default: {
        const BorrowedUmask mask(mask_);
        return call_.action == Action::mkdir ? mkdirat(directory, name, for_owner(call_.number))
                                             : mknodat(directory, name, for_owner(call_.number), 0);
      }
    }
  }

  int root_;
  const Call& call_;
  const Resolved& target_;
  const Resolved& source_;
  mode_t mask_;
};

}  // namespace

bool can_be_made_on_host(const Call& call, const CallNames& names) {
  const Resolved& target = names.target;
  if (!base::is_tidy(target.path) || target.path.size() >= PATH_MAX - 1) return false;
  if (changes_metadata(call.action)) return static_cast<bool>(target.object);
  if (call.action == Action::open) {
    if (!target.object)
      return target.parent && (call.flags & O_CREAT) != 0 && !call.target.path.ends_with('/');
    // A descriptor of a directory would lead round the read-only view.
    if (makes_unnamed_file(call)) return S_ISDIR(target.status.st_mode);
    return S_ISREG(target.status.st_mode) && (call.flags & (O_WRONLY | O_RDWR | O_TRUNC)) != 0 &&
           (call.flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
  }
  if (call.action == Action::bind || !is_last_component(call.target, target)) return false;
  if (call.action == Action::mknod) return !S_ISCHR(call.number) && !S_ISBLK(call.number);
  if (!has_source(call.action)) return true;
  return base::is_tidy(names.source.path) &&
         (call.action == Action::link ? static_cast<bool>(names.source.object)
                                      : is_last_component(call.source, names.source));
}

std::optional<Response> make_on_host(int host_root, const Call& call, const CallNames& names,
                                     mode_t callers_umask) {
  return HostCall(host_root, call, names, callers_umask).make();
}

}  // namespace cordon::launcher
