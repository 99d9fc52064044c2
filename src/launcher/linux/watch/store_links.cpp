// The judge's part in hard links between a project and a tool's store, which pnpm and uv make to save
// copying. Commands can make them, and nothing that a command writes through one reaches the store.

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"
#include "launcher/journal/posix/disk.hpp"
#include "launcher/linux/watch/judge.hpp"

namespace cordon::launcher {
namespace {

/// Gives `name` a copy of the regular file `original`, in one step. Returns 0 or an errno.
int install_copy(const Descriptor& original, const Descriptor& directory, const std::string& name) {
  const std::optional<struct stat> status = status_of(original.get());
  if (!status || !S_ISREG(status->st_mode)) return EBUSY;
  const Descriptor from(open(magic_link(original.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  const std::string draft = ".cordon-" + base::random_name();
  const Descriptor to = from ? journal::create_private(directory.get(), draft) : Descriptor();
  if (!to) return errno;
  std::ignore = fchown(to.get(), status->st_uid, status->st_gid);
  const timespec times[] = {status->st_atim, status->st_mtim};
  if (journal::copy_contents(from.get(), to.get()) && fchmod(to.get(), status->st_mode & 0777) == 0 &&
      futimens(to.get(), times) == 0 &&
      renameat(directory.get(), draft.c_str(), directory.get(), name.c_str()) == 0)
    return 0;
  const int error = errno;
  unlinkat(directory.get(), draft.c_str(), 0);
  return error;
}

bool changes_in_place(const Call& call) {
  if (call.action != Action::open)
    return changes_metadata(call.action) && call.target.form == Name::Form::path;
  return (call.flags & (O_WRONLY | O_RDWR | O_TRUNC)) != 0 && (call.flags & (O_EXCL | O_PATH)) == 0;
}

/// All links to a copy are one file. So only calls that may write the same parts of `root` share copies.
std::string sharers_in(const std::string& root, const protocol::FileRules& files) {
  std::vector<std::string> closed = files.read_only();
  base::append(closed, files.hide);
  std::erase_if(closed, [&](const std::string& path) { return !base::is_within(path, root); });
  std::ranges::sort(closed);
  return base::stable_digest(base::concat(root, "\n", base::join(closed, "\n")));
}

/// Whether the command's own mounts let it write the host's `directory` at `path`.
bool is_writable_in_view(const Descriptor& directory, const std::string& path) {
  const Descriptor seen = pin_exactly(path);
  const std::optional<struct stat> ours = status_of(seen.get());
  const std::optional<struct stat> hosts = status_of(directory.get());
  return ours && hosts && is_same_file(*ours, *hosts) && may_access(seen, W_OK);
}

}  // namespace

std::optional<Response> Judge::leave_store(const Call& call, const std::string& path) {
  const auto lies_in = [&](const std::string& part) { return path.contains(part); };
  if (!changes_in_place(call) || std::ranges::none_of(watcher_.plan.watch.linked_to_stores, lies_in))
    return std::nullopt;
  const auto is_linked = [&](const struct stat& file) {
    return S_ISREG(file.st_mode) && file.st_nlink > 1 &&
           (call.action != Action::chmod || (file.st_mode & 07777) != (call.number & 07777));
  };
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !is_linked(status) ||
      !watcher_.paths.may_write(path, Effect::name).allowed)
    return std::nullopt;

  // Or two writers could each get a copy of their own.
  static std::mutex copying;
  const std::scoped_lock lock(copying);
  const std::string name(base::name_of(path));
  const Descriptor directory = pin_exactly(base::parent_of(path));
  const Descriptor file = pin(directory.get(), name.c_str(), O_NOFOLLOW);
  if (fstat(file.get(), &status) != 0 || !is_linked(status)) return std::nullopt;
  const bool writes = call.action == Action::open || call.action == Action::truncate;
  if (!may_access(file, W_OK) && (writes || !credentials_.owns(status))) return std::nullopt;
  save({.action = Action::unlink}, CallPaths{path});
  const int error = install_copy(file, directory, name);
  return error == 0 ? std::nullopt : std::optional(Response{error});
}

// The kernel links nothing across mounts, and the host's file must not get a writable name. So the link is to
// a copy that the layer keeps, made through the host's tree. On any failure the kernel says EXDEV.
std::optional<Response> Judge::link_from_cache(const Call& call, const CallPaths& paths) {
  const protocol::Overlay& caches = watcher_.plan.files.caches;
  if (caches.paths.empty() || watcher_.plan.undo.dry_run || credentials_ != watcher_.own_credentials ||
      watcher_.paths.may_write(paths.source).rule != rules::cache)
    return std::nullopt;
  const PathRules::Verdict grant = watcher_.paths.may_write(paths.target, Effect::subtree);
  const std::string root(grant.path);
  // Copies for a call's own temp directory would never be used again.
  if (grant.rule != rules::grant || root == base::parent_of(watcher_.plan.files.temp.layer))
    return std::nullopt;
  std::string& sharers = link_sharers_[root];
  if (sharers.empty()) sharers = sharers_in(root, watcher_.plan.files);
  const std::string name(base::name_of(paths.target));
  const std::string place = caches.layer + "/linked";
  if (!linked_copies_) {
    mkdirat(journal::open_directory(watcher_.host_root, caches.layer).get(), "linked", 0700);
    linked_copies_ = journal::open_directory(watcher_.host_root, place);
  }
  const Descriptor directory = journal::open_directory(watcher_.host_root, base::parent_of(paths.target));
  const auto source = journal::look_at(AT_FDCWD, paths.source).value_or(journal::FileState{});
  if (!linked_copies_ || !directory || !source.is_file() || !call.target.path.ends_with(name) ||
      !is_writable_in_view(directory, base::parent_of(paths.target)))
    return std::nullopt;

  // Either the cache's file or, through a link, the copy may have changed since. The time of the last change
  // cannot tell, since each new link sets it.
  const std::string key =
      base::concat(sharers, "-", base::stable_digest(paths.source), "-", std::to_string(source.inode));
  const auto copy = journal::look_at(linked_copies_.get(), key).value_or(journal::FileState{});
  const bool is_current = copy.born >= source.born && copy.size == source.size &&
                          copy.modified == source.modified && copy.mode == source.mode;
  if (!is_current && install_copy(pin_exactly(paths.source), linked_copies_, key) != 0) return std::nullopt;
  if (!is_waiting()) return Response{ESRCH};
  save(call, CallPaths{paths.target, base::child_of(place, key)});
  if (linkat(linked_copies_.get(), key.c_str(), directory.get(), name.c_str(), 0) == 0) return Response{0};
  return Response{errno};
}

std::optional<Response> Judge::mind_stores(const Call& call, const CallPaths& paths) {
  if (call.action == Action::link) return link_from_cache(call, paths);
  return paths.free_at != 0 ? std::nullopt : leave_store(call, paths.target);
}

}  // namespace cordon::launcher
