#include "execution/undo/posix/selection.hpp"

#include <set>

#include "base/path.hpp"
#include "execution/undo/posix/file_kinds.hpp"

namespace cordon::undo {
namespace {

base::PathSet with_other_names(const std::vector<Chosen>& changes, const std::vector<std::string>& paths,
                               bool takes_whole_directory) {
  base::PathSet all;
  std::vector<std::string> listed;
  const auto add = [&](const std::string& path) {
    if (!all.covers(path) && all.insert(path)) listed.push_back(path);
  };
  for (const std::string& path : paths) {
    const std::string database = database_of(path);
    add(database);
    for (const std::string_view ending : database_endings) add(base::concat(database, ending));
  }
  for (std::size_t size = 0; size != listed.size();) {
    size = listed.size();
    for (const auto& [step, move] : changes) {
      if (!move.moves()) continue;
      for (const auto& [from, to] :
           {std::pair(&move.path, &move.other), std::pair(&move.other, &move.path)}) {
        if (all.covers(*from) || (takes_whole_directory && all.has_any_within(*from))) {
          add(*from);
          add(*to);
        }
        // What is left out goes along with its directory.
        const bool carries_some = !takes_whole_directory && move.before.is_directory() &&
                                  !all.covers(*from) && all.has_any_within(*from);
        for (std::size_t at = 0; carries_some && at < size; ++at)
          add(relocated(std::string(listed[at]), *from, *to));
      }
    }
    if (listed.size() > changes.size() * paths.size() * 8) break;
  }
  return all;
}

}  // namespace

void leave_git_objects(std::vector<Chosen>& changes) {
  std::set<std::string, std::less<>> added;
  for (const auto& [step, change] : changes) {
    if (change.path.contains("/objects") && change.kind == Change::Kind::name && !change.before.exists())
      added.insert(change.path);
  }
  std::erase_if(changes, [&](const Chosen& chosen) {
    const Change& change = chosen.change;
    const std::string_view objects = git_objects_above(change.path);
    if (objects.empty() || added.contains(objects)) return false;
    // One that was taken away and has been made again is the same, by its name.
    const bool is_removal = change.kind == Change::Kind::name && change.before.exists();
    return change.path.contains("/tmp_") || change.kind == Change::Kind::directory_time ||
           (added.contains(change.path) && !is_removal);
  });
}

void keep_only(std::vector<Chosen>& changes, const std::vector<std::string>& paths,
               const std::vector<std::string>& except) {
  const base::PathSet wanted = with_other_names(changes, paths, true);
  const base::PathSet unwanted = with_other_names(changes, except, false);
  std::erase_if(changes, [&](const Chosen& chosen) {
    const Change& change = chosen.change;
    if (unwanted.covers(change.path) ||
        (change.kind == Change::Kind::directory_time && unwanted.has_any_within(change.path)))
      return true;
    const bool brings_back_directory = change.kind == Change::Kind::name && change.before.is_directory();
    return !paths.empty() && !wanted.covers(change.path) &&
           !(brings_back_directory && wanted.has_any_within(change.path));
  });
}

}  // namespace cordon::undo
