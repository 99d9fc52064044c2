#include "policy/mount_table.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::policy {
namespace {

std::string unescaped_field(std::string_view field) {
  std::string text(field);
  if (!text.contains('\\')) return text;
  for (const auto& [code, letter] :
       {std::pair{"\\040", " "}, {"\\011", "\t"}, {"\\012", "\n"}, {"\\134", "\\"}})
    base::replace_all(text, code, letter);
  return text;
}

/// `path`, which lies within `from`, at the same place within `to`.
std::string transplanted(std::string_view path, std::string_view from, std::string_view to) {
  if (path == from) return std::string(to);
  return base::child_of(to, path.substr(base::is_root(from) ? 1 : from.size() + 1));
}

}  // namespace

MountTable MountTable::read() {
  const std::string text = base::read_file("/proc/self/mountinfo", 64 << 20).value_or("");
  MountTable table;
  const std::vector<std::string_view> lines = base::split(text, '\n');
  table.mounts_.reserve(lines.size());
  for (const std::string_view line : lines) {
    const std::vector<std::string_view> fields = base::split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 5 || fields.end() - dash < 2) continue;
    table.mounts_.push_back({std::string(fields[0]), std::string(fields[1]), std::string(fields[2]),
                             unescaped_field(fields[3]), unescaped_field(fields[4]), std::string(dash[1])});
  }
  std::set<std::string_view> ids;
  std::map<std::string_view, std::vector<Mount*>> by_device;
  for (Mount& mount : table.mounts_) {
    ids.insert(mount.id);
    std::vector<Mount*>& others = by_device[mount.device];
    for (Mount* const other : others) {
      if (base::is_within(mount.root, other->root) || base::is_within(other->root, mount.root))
        table.has_overlaps_ = mount.overlaps = other->overlaps = true;
    }
    others.push_back(&mount);
  }
  for (Mount& mount : table.mounts_) {
    if (mount.parent == mount.id || !ids.contains(mount.parent)) mount.parent.clear();
  }
  return table;
}

// The order of the list says nothing about which mount covers which, so this goes the way that a lookup does.
const MountTable::Mount* MountTable::holder_of(std::string_view path) const {
  for (const Mount* holder = nullptr;;) {
    const std::string_view id = holder != nullptr ? std::string_view(holder->id) : "";
    const Mount* first = nullptr;
    for (const Mount& mount : mounts_) {
      if (mount.parent == id && base::is_within(path, mount.place) &&
          (first == nullptr || mount.place.size() <= first->place.size()))
        first = &mount;
    }
    if (first == nullptr) return holder;
    holder = first;
  }
}

// A place may be covered, or lie behind a closed directory. Sandboxes put /dev/null over what they hide.
bool MountTable::shows(const Mount& mount, const std::string& place, const std::string& original) const {
  if (place == original || holder_of(place) != &mount) return false;
  const base::FileKind kind = base::kind_of(original);
  return kind == base::kind_of(place) && base::exists(mount.place) &&
         (kind != base::FileKind::other || base::is_socket(original));
}

std::vector<std::string> MountTable::aliases_of(const std::string& path) const {
  const Mount* const holder = has_overlaps_ ? holder_of(path) : nullptr;
  if (holder == nullptr || !holder->overlaps) return {};
  const std::string inner = transplanted(path, holder->place, holder->root);
  std::vector<std::string> found;
  for (const Mount& other : mounts_) {
    if (other.device != holder->device || !base::is_within(inner, other.root)) continue;
    std::string place = transplanted(inner, other.root, other.place);
    if (shows(other, place, path)) found.push_back(std::move(place));
  }
  return found;
}

void MountTable::add_parts(const std::string& path, std::vector<std::string>& found) const {
  const std::vector<std::string> whole = aliases_of(path);
  // Whoever guards a second view of everything does not mean the first.
  if (base::contains(whole, "/")) return;
  base::append(found, whole);
  const Mount* const holder = holder_of(path);
  if (holder == nullptr || !holder->overlaps) return;
  const std::string inner = transplanted(path, holder->place, holder->root);
  for (const Mount& other : mounts_) {
    if (other.device == holder->device && other.root != inner && base::is_within(other.root, inner) &&
        shows(other, other.place, transplanted(other.root, inner, path)))
      found.push_back(other.place);
  }
}

std::vector<std::string> MountTable::aliases_within(const std::string& path) const {
  std::vector<std::string> found;
  if (!has_overlaps_) return found;
  add_parts(path, found);
  for (const Mount& mount : mounts_) {
    if (mount.overlaps && mount.place != path && base::is_within(mount.place, path))
      add_parts(mount.place, found);
  }
  std::erase_if(found, [&](const std::string& place) {
    return base::is_within(place, path) || base::is_within(path, place);
  });
  return found;
}

}  // namespace cordon::policy
