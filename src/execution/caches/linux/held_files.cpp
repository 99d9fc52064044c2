#include "execution/caches/linux/held_files.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <set>

#include "base/files.hpp"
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
    if (base::is_within_any(path, caches) && !path.ends_with(" (deleted)")) paths.emplace(path);
  };
  for (const std::string& number : base::list_directory(process + "/fd")) {
    std::array<char, PATH_MAX> text;
    const ssize_t length = readlink(base::concat(process, "/fd/", number).c_str(), text.data(), text.size());
    if (length > 0) add({text.data(), static_cast<std::size_t>(length)});
  }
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

}  // namespace

void free_held_names(const protocol::Overlay& overlay, std::vector<pid_t> fronts) {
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
    for (const std::string& path : paths_held_by(process, overlay.paths))
      free_if_replaced(root, overlay.layer, path);
  }
}

}  // namespace cordon::caches
