#include "execution/sandbox/linux/hidden_names.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/text.hpp"
#include "policy/patterns.hpp"

namespace cordon::sandbox {

HiddenNames::State HiddenNames::at_launch(const ConfinedPolicy& confined, const protocol::FileRules& files) {
  State state{.roots = files.write,
              .overlaid = files.overlaid(),
              .hidden = files.hide,
              .revealed = confined.policy().guards.reveal,
              .workspace = confined.policy().workspace};
  const base::PathSet roots(files.write);
  const base::PathSet hidden(files.hide);
  const auto is_in_view = [&](const std::string& path) {
    return roots.covers(path) || !files.home.holds(path);
  };
  for (const std::string& path : files.hide) {
    if (is_in_view(path))
      state.names.push_back({path, roots.covers(path) ? in_root : outside, base::FileIdentity::of(path)});
  }
  // The plan has only the targets of links.
  const std::vector<std::string>& entries = confined.policy().guards.hide;
  for (const std::string& name : std::set(entries.begin(), entries.end())) {
    if (!base::is_tidy(name) || hidden.contains(name) || !is_in_view(name)) continue;
    const Result<base::ResolvedPath> found = base::resolve_path(name);
    if (found && !found->links.empty() && hidden.covers(found->path))
      state.names.push_back(
          {name, in_root, base::FileIdentity::of(name, base::FileIdentity::Links::followed), found->path});
  }
  return state;
}

void HiddenNames::match_again(const Policy& given, protocol::WatchRules& watch) {
  for (const HiddenName& name : state_.names) known_.insert(name.path);
  for (const std::string& entry : given.guards.hide) {
    const bool is_dotenv = entry == policy::dotenv_list;
    if (!is_dotenv && entry.find_first_of("*?") == std::string::npos) continue;
    patterns_.push_back(entry);
    watch.noticed_names.emplace_back(is_dotenv ? std::string_view("*.[eE][nN][vV]*") : base::name_of(entry));
  }
}

void HiddenNames::take_from(const LaterHidden& later, protocol::WatchRules& watch) {
  later_ = later;
  base::append(watch.noticed_names, later.directories);
}

std::set<std::string> HiddenNames::at_risk(const protocol::BackendFeatures& features) const {
  std::set<std::string> paths;
  for (const HiddenName& name : state_.names) {
    if (name.role == in_root || (name.role == outside && features.landlock_abi == 0)) paths.insert(name.path);
  }
  return paths;
}

void HiddenNames::add_to(WatchedChanges& changes) const {
  changes.directories = later_.directories;
  changes.patterns = patterns_;
  changes.workspace = state_.workspace;
  for (const HiddenName& name : state_.names) {
    changes.paths[name.path] |= name.role == agents_own;
    if (!name.target.empty()) changes.paths[name.target] |= name.role == agents_own;
  }
}

std::vector<std::string> HiddenNames::look(const protocol::BackendFeatures& features, ViewLapses& lapses) {
  if (!patterns_.empty()) add_new_matches(lapses);
  if (!later_.directories.empty()) add_later_given(features, lapses);
  std::vector<std::string> paths;
  for (HiddenName& name : state_.names) {
    if (std::optional<std::string> path = to_cover(name, features, lapses)) paths.push_back(*std::move(path));
  }
  return paths;
}

std::string HiddenNames::note_call(const std::string& path) {
  agents_files_.note_call(path);
  const std::string first = base::is_within_any(path, later_.directories) ? later_.on_call(path) : "";
  return first.empty() || hidden_.covers(first) || is_spared(first) ? "" : first;
}

void HiddenNames::note_miss(const std::string& path, ViewLapses& lapses) {
  constexpr int max_misses = 3;
  const auto covers_it = [&](const HiddenName& other) {
    return other.role != agents_own && other.target.empty() && other.path != path &&
           base::is_within(path, other.path);
  };
  // Then it is not in the command's view. Outside the roots, the command cannot have changed the way.
  if (!roots_.covers(path) || std::ranges::any_of(state_.names, covers_it)) return;
  for (HiddenName& name : state_.names) {
    if (name.path != path && name.target != path) continue;
    auto& [file, count] = misses_[path];
    count = file.is_same_file(name.seen) ? count + 1 : 1;
    file = std::exchange(name.seen, {});
    if (count >= max_misses) lapses.out_of_reach.insert(path);
  }
}

void HiddenNames::add_new_matches(ViewLapses& lapses) {
  std::vector<std::string> paths = patterns_;
  if (const auto matched = policy::replace_patterns(paths, state_.workspace); !matched) {
    lapses.others.insert("new matches of the hidden patterns may have been missed: " +
                         matched.error().message);
    return;
  }
  for (const std::string& path : paths) {
    if (roots_.covers(path) && base::is_within(path, state_.workspace) && !hidden_.covers(path) &&
        !is_spared(path) && known_.insert(path).second)
      state_.names.push_back({path, later_match, {}});
  }
}

void HiddenNames::add_later_given(const protocol::BackendFeatures& features, ViewLapses& lapses) {
  // Nothing else tells the command's own files from those of others.
  if (!features.watch) {
    lapses.others.emplace(
        "without the watch, what another project begins is not hidden until the next start");
    return;
  }
  for (const std::string& path : later_.take_new()) {
    if (!hidden_.covers(path) && !is_spared(path)) state_.names.push_back({path, later_given, {}});
  }
}

bool HiddenNames::is_spared(const std::string& path) const {
  return base::is_within_any(path, state_.revealed) || roots_.has_any_within(path) ||
         base::is_within(state_.workspace, path) || base::is_within_any(path, {"/dev", "/proc"});
}

/// Whether the name has, or may have had, another file that is to be hidden. Sorts a later match anew.
bool HiddenNames::has_changed(HiddenName& name, const base::FileIdentity& before) const {
  if (name.seen == before) return false;
  if (name.role != agents_own && name.seen.is_same_file(before) && !name.seen.was_moved_since(before))
    return false;
  if (name.role == in_root || name.role == outside) return true;
  if (!name.seen.exists()) return false;
  if (name.role != later_given) name.role = agents_files_.contains(name.path) ? agents_own : later_match;
  return name.role != agents_own;
}

std::optional<std::string> HiddenNames::to_cover(HiddenName& name, const protocol::BackendFeatures& features,
                                                 ViewLapses& lapses) {
  const base::FileIdentity before =
      std::exchange(name.seen, base::FileIdentity::of(name.path, base::FileIdentity::Links::followed));
  if (!has_changed(name, before)) return std::nullopt;
  const base::ResolvedPath found = base::resolve_path(name.path).value_or(base::ResolvedPath{name.path});
  const bool is_linked = !found.links.empty();
  const std::string earlier = std::exchange(name.target, is_linked ? found.path : "");
  if (name.role == outside && !is_linked &&
      (features.landlock_abi > 0 || (features.overlays_caches && overlaid_.covers(name.path))))
    return std::nullopt;
  // That one is watched itself.
  const bool leads_to_hidden = is_linked && hidden_.covers(found.path);
  if (leads_to_hidden && earlier == found.path) return std::nullopt;
  const bool needs_cover = name.seen.exists() && !leads_to_hidden && found.path != "/dev/null";
  if (needs_cover && is_linked && !may_follow(name, found, before.exists() && earlier.empty(), features)) {
    lapses.left_open.insert(name.path);
    return std::nullopt;
  }
  // Even if it is gone now, another file may have had the name since the last look.
  (name.role == later_given ? lapses.appeared : lapses.changed).insert(name.path);
  return needs_cover ? std::optional(found.path) : std::nullopt;
}

/// Not if the command could have made one of the links, since it would then choose what is hidden.
bool HiddenNames::may_follow(const HiddenName& name, const base::ResolvedPath& found, bool was_covered,
                             const protocol::BackendFeatures& features) const {
  if (name.role == later_given || is_spared(found.path)) return false;
  return std::ranges::all_of(found.links, [&](const std::string& link) {
    if (!roots_.covers(link)) return true;
    if (name.role == later_match)
      return features.watch && link == name.path && !agents_files_.has_named(link);
    return base::is_within(name.path, link) && (features.watch || was_covered);
  });
}

}  // namespace cordon::sandbox
