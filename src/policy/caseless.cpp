#include "policy/caseless.hpp"

#include <optional>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::policy {
namespace {

/// Where one of these is made to ignore case, a mount covers every spelling of a name.
constexpr std::string_view usual_filesystems[] = {"ext4",     "xfs",     "btrfs", "f2fs",
                                                  "bcachefs", "overlay", "tmpfs", "rootfs",
                                                  "devtmpfs", "proc",    "sysfs", "autofs"};

/// A spelling that nobody uses, since FUSE may go on finding it for a second after its file has gone.
std::string in_other_case(std::string_view name) {
  std::string other(name);
  const std::size_t last = base::ascii_lower(name).find_last_of("abcdefghijklmnopqrstuvwxyz");
  if (last != std::string::npos) other[last] ^= 'a' ^ 'A';
  return other;
}

/// Absent if this name cannot tell.
std::optional<bool> ignores_case_of(const std::string& directory, std::string_view name) {
  const std::string other = in_other_case(name);
  if (other == name || !base::exists(base::child_of(directory, name))) return std::nullopt;
  if (!base::exists(base::child_of(directory, other))) return false;
  const std::vector<std::string> names = base::list_directory(directory);
  return !base::contains(names, name) || !base::contains(names, other);
}

}  // namespace

std::optional<bool> ignores_case_in(const std::string& directory) {
  for (const std::string& name : base::list_directory(directory)) {
    if (const std::optional<bool> answer = ignores_case_of(directory, name)) return answer;
  }
  return std::nullopt;
}

std::vector<std::string> find_caseless(const std::vector<std::string>& paths, const std::string& workspace,
                                       const MountTable& mounts) {
  std::vector<std::string> found;
  base::PathSet seen;
  for (const std::string& path : paths) {
    if (base::is_root(path) || seen.contains(base::parent_of(path))) continue;
    const MountTable::Mount* const mount = mounts.holder_of(base::parent_of(path));
    if (mount == nullptr) continue;
    const bool is_usual = base::contains(usual_filesystems, mount->type);
    for (std::string below = path; below != mount->place; below = base::parent_of(below)) {
      std::string directory = base::parent_of(below);
      if (!seen.insert(directory) || (is_usual && !base::is_within(directory, workspace))) break;
      const std::optional<bool> answer = ignores_case_of(directory, base::name_of(below));
      // A guarded name may be absent, and then any other serves.
      if (answer ? *answer : !is_usual && ignores_case_in(directory) == true)
        found.push_back(std::move(directory));
    }
  }
  return base::outermost(std::move(found));
}

}  // namespace cordon::policy
