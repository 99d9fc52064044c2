#include "launcher/linux/watch/descriptor_paths.hpp"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <array>
#include <memory>

#include "base/text.hpp"
#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {
namespace {

/// Finding a link in /proc costs twice as much as reading it, so one that is read again is kept open. It
/// belongs to one thread, even if the id is used again, and shows what the number stands for at the time.
struct KeptLink {
  pid_t thread = INT_MIN;
  int descriptor = -1;
  Descriptor link;
};

thread_local std::array<KeptLink, 16> kept_links;

/// The lowest free number is given out, so a high one means that few are left.
bool can_spare(const Descriptor& descriptor) {
  static const rlim_t limit = [] {
    rlimit files{};
    return getrlimit(RLIMIT_NOFILE, &files) == 0 ? files.rlim_cur : 0;
  }();
  return static_cast<rlim_t>(descriptor.get()) < limit / 4;
}

std::nullopt_t too_long() {
  errno = ENAMETOOLONG;
  return std::nullopt;
}

bool has_name(int directory, const char* name, const struct stat& file) {
  struct stat named{};
  return fstatat(directory, name, &named, AT_SYMLINK_NOFOLLOW) == 0 && is_same_file(named, file);
}

std::optional<std::string> name_in(int parent, const struct stat& directory) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(magic_link(parent).c_str()), closedir);
  if (!listing) return std::nullopt;
  // A mount point, and anything on an overlay, may be listed with another inode's number.
  for (const bool trusts_numbers : {true, false}) {
    while (const dirent* const entry = readdir(listing.get())) {
      if ((!trusts_numbers || entry->d_ino == directory.st_ino) && has_name(parent, entry->d_name, directory))
        return entry->d_name;
    }
    rewinddir(listing.get());
  }
  return too_long();
}

std::optional<std::string> climb_from(int directory) {
  std::string below;
  for (Descriptor above; below.size() < max_path_bytes; directory = above.get()) {
    const std::optional<struct stat> status = status_of(directory);
    if (!status) return std::nullopt;
    above = pin(directory, "..");
    const std::optional<std::string> name = above ? name_in(above.get(), *status) : std::nullopt;
    if (!name) return std::nullopt;
    below.insert(0, "/" + *name);
    if (const std::optional<std::string> start = short_path_of(above.get())) return *start + below;
    if (errno != ENAMETOOLONG) return std::nullopt;
  }
  return too_long();
}

bool leads_to(const std::string& path, const struct stat& file) {
  Descriptor here = pin(AT_FDCWD, "/");
  for (const std::string_view name : base::split(path, '/'))
    here = pin(here.get(), std::string(name).c_str(), O_NOFOLLOW);
  const std::optional<struct stat> found = status_of(here.get());
  return found && is_same_file(*found, file);
}

/// A file has no `..`, but the list of mappings shows paths of any length.
std::optional<std::string> path_when_mapped(int descriptor, const struct stat& file) {
  const Descriptor opened(open(magic_link(descriptor).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  void* const mapping = opened ? mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, opened.get(), 0) : MAP_FAILED;
  if (mapping == MAP_FAILED) return std::nullopt;
  const std::string maps = read_proc_file(own_process, "maps");
  munmap(mapping, 1);
  for (const std::string_view line : base::split(maps, '\n')) {
    const auto start = base::parse_number<std::uintptr_t>(line.substr(0, line.find('-')), 16);
    if (start != reinterpret_cast<std::uintptr_t>(mapping) || !line.contains('/')) continue;
    std::string path(line.substr(line.find('/')));
    if (file.st_nlink == 0 || leads_to(path, file)) return path;
    // The list writes a newline like this, and a backslash as itself.
    base::replace_all(path, "\\012", "\n");
    if (leads_to(path, file)) return path;
  }
  return too_long();
}

}  // namespace

std::string proc_link(pid_t thread, int descriptor) {
  return proc_path(thread, descriptor == AT_FDCWD ? "cwd" : "fd/" + std::to_string(descriptor));
}

std::optional<std::string> short_path_of(int descriptor, pid_t thread) {
  KeptLink& kept =
      kept_links[(static_cast<unsigned>(thread) * 5 + static_cast<unsigned>(descriptor)) % kept_links.size()];
  const bool is_repeated = kept.thread == thread && kept.descriptor == descriptor;
  if (is_repeated && kept.link) {
    if (std::optional<std::string> path = read_link(kept.link.get(), "")) return path;
  }
  kept = {thread, descriptor};
  const std::string link = proc_link(thread, descriptor);
  if (Descriptor opened = is_repeated ? pin(AT_FDCWD, link.c_str(), O_NOFOLLOW) : Descriptor();
      opened && can_spare(opened)) {
    kept.link = std::move(opened);
    return read_link(kept.link.get(), "");
  }
  return read_link(AT_FDCWD, link.c_str());
}

std::optional<std::string> whole_path_of(int descriptor) {
  if (std::optional<std::string> path = short_path_of(descriptor); path || errno != ENAMETOOLONG) return path;
  const std::optional<struct stat> status = status_of(descriptor);
  if (!status) return std::nullopt;
  if (!S_ISDIR(status->st_mode) && !S_ISREG(status->st_mode)) return too_long();
  std::optional<std::string> path =
      S_ISDIR(status->st_mode) ? climb_from(descriptor) : path_when_mapped(descriptor, *status);
  return path && path->size() > max_path_bytes ? too_long() : path;
}

}  // namespace cordon::launcher
