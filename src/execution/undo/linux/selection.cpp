#include "execution/undo/linux/selection.hpp"

#include <map>
#include <set>

#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::undo {
namespace {

using PathSet = std::set<std::string, std::less<>>;

bool lies_in(std::string_view path, const PathSet& paths) {
  for (; !path.empty(); path = path.substr(0, path.rfind('/'))) {
    if (paths.contains(path)) return true;
  }
  return false;
}

bool lies_above(const std::string& path, const PathSet& paths) {
  const auto next = paths.lower_bound(path + "/");
  return !path.empty() && next != paths.end() && base::is_within(*next, path);
}

/// Takes a path below `objects`.
bool names_git_object(std::string_view path) {
  if (path == "pack" || path.starts_with("pack/pack-")) return true;
  return (path.size() == 2 || (path.size() > 3 && path[2] == '/')) &&
         path.find_first_not_of("0123456789abcdef/") == std::string_view::npos;
}

}  // namespace

void leave_git_objects(std::vector<Entry>& entries) {
  for (std::size_t at = 0; at < entries.size(); ++at) {
    const std::string objects = entries[at].is;
    if (!entries[at].keeps_object() || !objects.ends_with("/objects") ||
        base::kind_of(base::child_of(base::parent_of(objects), "HEAD")) != base::FileKind::regular)
      continue;
    // A directory's entries follow its own, so this one keeps its place.
    std::erase_if(entries, [&](const Entry& entry) {
      const bool is_kept = entry.object == 0
                               ? entry.object_after == 0
                               : entry.keeps_object() && entry.after.is_file() && !entry.contents_differ &&
                                     entry.before.mode == entry.after.mode;
      return is_kept && entry.is != objects && base::is_within(entry.is, objects) &&
             names_git_object(std::string_view(entry.is).substr(objects.size() + 1));
    });
  }
}

void keep_only(std::vector<Entry>& entries, std::vector<std::string> paths) {
  PathSet wanted(std::make_move_iterator(paths.begin()), std::make_move_iterator(paths.end()));
  std::map<std::uint64_t, std::vector<std::string>> names;
  std::set<std::uint64_t> survivors;
  for (const Entry& entry : entries) {
    if (entry.object != 0) names[entry.object].push_back(entry.was);
    if (entry.object_after == 0) continue;
    names[entry.object_after].push_back(entry.is);
    survivors.insert(entry.object_after);
  }
  std::erase_if(names, [&](const auto& object) {
    const std::vector<std::string>& all = object.second;
    return !survivors.contains(object.first) || std::ranges::count(all, all[0]) == std::ssize(all);
  });
  const auto is_involved = [&](const std::string& path) {
    return lies_in(path, wanted) || lies_above(path, wanted);
  };
  for (std::size_t size = 0; size != wanted.size();) {
    size = wanted.size();
    for (const auto& [object, all] : names) {
      if (std::ranges::any_of(all, is_involved)) wanted.insert(all.begin(), all.end());
    }
  }

  std::vector<Entry> kept;
  for (Entry& entry : entries) {
    if (!lies_in(entry.was, wanted) && !lies_in(entry.is, wanted)) {
      const bool is_above = lies_above(entry.was, wanted) && entry.before.is_directory();
      if (!is_above) continue;
      if (entry.keeps_object()) entry.is_changed = false;
    }
    kept.push_back(std::move(entry));
  }
  entries = std::move(kept);
}

}  // namespace cordon::undo
