#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/linux/file_identity.hpp"
#include "base/path.hpp"
#include "cordon/command.hpp"
#include "cordon/confined_policy.hpp"
#include "execution/sandbox/linux/agents_files.hpp"
#include "execution/sandbox/linux/view_alarm.hpp"
#include "execution/sandbox/linux/view_lapses.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::sandbox {

struct HiddenName {
  enum class Role : std::uint8_t {
    /// In a writable root, where only a mount hides it.
    in_root,
    /// Landlock sees to later files, where there is Landlock.
    outside,
    /// Has come to match a pattern since the launch, so the watch does not keep the command from it.
    later_match,
    /// From `LaterHidden`.
    later_given,
    /// A later match, while the agent was the last to write it.
    agents_own,
  };
  std::string path;
  Role role;
  base::FileIdentity seen;
  /// Where it leads, if there is a link on the way.
  std::string target;
};

/// Notices when a name that is to be hidden gets a file which nothing covers.
class HiddenNames {
 public:
  /// What a stand-in needs in order to go on.
  struct State {
    std::vector<HiddenName> names;
    std::vector<std::string> roots;
    std::vector<std::string> overlaid;
    std::vector<std::string> hidden;
    std::vector<std::string> revealed;
    std::string workspace;
  };

  [[nodiscard]] static State at_launch(const ConfinedPolicy& confined, const protocol::FileRules& files);
  explicit HiddenNames(State state) : state_(std::move(state)) {}
  [[nodiscard]] const State& state() const { return state_; }

  /// Each has the watch give notice of the command's calls on such names.
  void match_again(const Policy& given, protocol::WatchRules& watch);
  void take_from(const LaterHidden& later, protocol::WatchRules& watch);

  /// Those whose next file the command could read.
  [[nodiscard]] std::set<std::string> at_risk(const protocol::BackendFeatures& features) const;
  void add_to(WatchedChanges& changes) const;
  /// Returns the paths to cover. Each is among the lapses.
  [[nodiscard]] std::vector<std::string> look(const protocol::BackendFeatures& features, ViewLapses& lapses);
  /// Returns a path to cover before the call goes on, or nothing.
  [[nodiscard]] std::string note_call(const std::string& path);
  /// `path` was not covered after all, so the next look takes it for new.
  void note_miss(const std::string& path, ViewLapses& lapses);

 private:
  using enum HiddenName::Role;

  void add_new_matches(ViewLapses& lapses);
  void add_later_given(const protocol::BackendFeatures& features, ViewLapses& lapses);
  [[nodiscard]] bool is_spared(const std::string& path) const;
  [[nodiscard]] bool has_changed(HiddenName& name, const base::FileIdentity& before) const;
  [[nodiscard]] std::optional<std::string> to_cover(HiddenName& name,
                                                    const protocol::BackendFeatures& features,
                                                    ViewLapses& lapses);
  [[nodiscard]] bool may_follow(const HiddenName& name, const base::ResolvedPath& found, bool was_covered,
                                const protocol::BackendFeatures& features) const;

  State state_;
  base::PathSet roots_{state_.roots};
  base::PathSet overlaid_{state_.overlaid};
  base::PathSet hidden_{state_.hidden};
  std::vector<std::string> patterns_;
  /// The names that patterns and other entries have stood for.
  std::set<std::string> known_;
  AgentsFiles agents_files_;
  LaterHidden later_;
  /// For each path: the file that was last missed there, and how often.
  std::map<std::string, std::pair<base::FileIdentity, int>> misses_;
};

}  // namespace cordon::sandbox
