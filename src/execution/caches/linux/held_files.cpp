#include "execution/caches/linux/held_files.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <set>
#include <tuple>

#include "base/files.hpp"
#include "base/listing.hpp"
#include "base/overlays.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "launcher/journal/posix/disk.hpp"

namespace cordon::caches {
namespace {

std::string read_listing(const std::string& path) {
  constexpr std::size_t max_bytes = std::size_t{16} << 20;
  return base::read_file(path, max_bytes).value_or("");
}

/// `process` is its directory in /proc.
std::set<std::string> paths_held_by(const std::string& process, const std::vector<std::string>& caches) {
  std::set<std::string> paths;
  const auto add = [&](std::string_view path) {
    // A name that has been freed still holds the directories above it.
    std::string held = path.ends_with(" (deleted)") ? base::parent_of(path) : std::string(path);
    while (base::is_within_any(held, caches) && paths.insert(held).second) held = base::parent_of(held);
  };
  add(base::link_target(process + "/cwd"));
  for (const std::string& number : base::list_directory(process + "/fd"))
    add(base::link_target(base::concat(process, "/fd/", number)));
  const std::string maps = read_listing(process + "/maps");
  for (const std::string_view line : base::split(maps, '\n')) {
    if (line.contains('/')) add(line.substr(line.find('/')));
  }
  return paths;
}

/// Under a grant, the process sees the host's own directory, and that too may be on an overlay.
bool is_our_overlay(const base::Descriptor& seen, const std::string& directory) {
  struct statfs filesystem{};
  const std::optional<journal::FileState> ours = journal::look_at(seen.get());
  const std::optional<journal::FileState> hosts =
      journal::look_at(AT_FDCWD, base::nearest_existing(directory));
  return fstatfs(seen.get(), &filesystem) == 0 && filesystem.f_type == OVERLAYFS_SUPER_MAGIC && ours &&
         hosts && ours->device != hosts->device;
}

// Only a removal through the overlay frees a name. It leaves a whiteout, which can go at once.
void free_if_replaced(const base::Descriptor& root, const std::string& layer, const std::string& path) {
  if (base::source_in_overlay(layer, path) != path) return;
  const std::string directory = base::parent_of(path);
  const std::string name(base::name_of(path));
  const base::Descriptor seen = journal::open_directory(root.get(), directory);
  const std::optional<journal::FileState> held = seen ? journal::look_at(seen.get(), name) : std::nullopt;
  const std::optional<journal::FileState> hosts = journal::look_at(AT_FDCWD, path);
  if (!held || !held->is_file() || !hosts || (held->links > 0 && held->inode == hosts->inode) ||
      !is_our_overlay(seen, directory) || unlinkat(seen.get(), name.c_str(), 0) != 0)
    return;
  const base::Descriptor upper =
      journal::open_directory(journal::open_root().get(), base::concat(layer, "/upper", directory));
  if (S_ISCHR(journal::look_at(upper.get(), name).value_or(journal::FileState{}).mode))
    unlinkat(upper.get(), name.c_str(), 0);
}

/// The overlay passes on the error of a directory that the host has removed.
bool is_stale(const base::Descriptor& root, const std::string& path) {
  if (!base::is_directory(path)) return false;
  const base::Descriptor seen(
      openat(journal::open_directory(root.get(), path).get(), ".", O_RDONLY | O_CLOEXEC));
  std::array<char, 512> entries;
  return seen && syscall(SYS_getdents64, seen.get(), entries.data(), entries.size()) < 0 && errno == ENOENT;
}

std::string list_of_stale(const protocol::Overlay& overlay) {
  return overlay.layer + "/stale";
}

}  // namespace

std::vector<std::string> stale_directories(const protocol::Overlay& overlay) {
  std::vector<std::string> paths;
  const std::string listed = overlay.paths.empty() ? "" : read_listing(list_of_stale(overlay));
  for (const std::string_view entry : base::split(listed, '\0')) {
    const std::string path(entry);
    if (base::is_within_any(path, overlay.paths) && !base::contains(overlay.paths, path) &&
        base::is_directory(path) && base::resolved_or_same(path) == path &&
        base::source_in_overlay(overlay.layer, path) && !base::is_within_any(path, overlay.masked))
      paths.push_back(path);
  }
  return base::outermost(std::move(paths));
}

void free_held_names(const protocol::Overlay& overlay, std::vector<pid_t> fronts) {
  // Commands that overlap must agree on the mounts, or their locks would not meet.
  if (fronts.empty()) return static_cast<void>(unlink(list_of_stale(overlay).c_str()));
  std::vector<std::string> stale = stale_directories(overlay);
  const std::size_t known = stale.size();
  std::vector<pid_t> left = std::move(fronts);
  std::erase(left, 0);
  while (!left.empty()) {
    const std::string process = "/proc/" + std::to_string(left.back());
    left.pop_back();
    for (const std::string& thread : base::list_directory(process + "/task")) {
      const std::string children = read_listing(base::concat(process, "/task/", thread, "/children"));
      for (const std::string_view child : base::split(children, ' ')) {
        if (const std::optional<pid_t> id = base::parse_number<pid_t>(child)) left.push_back(*id);
      }
    }
    const base::Descriptor root(open((process + "/root").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!root) continue;
    for (const std::string& path : paths_held_by(process, overlay.paths)) {
      free_if_replaced(root, overlay.layer, path);
      if (!base::is_within_any(path, stale) && is_stale(root, path)) stale.push_back(path);
    }
  }
  if (stale.size() > known)
    std::ignore = base::write_file(list_of_stale(overlay), base::join(stale, std::string(1, '\0')));
}

}  // namespace cordon::caches
