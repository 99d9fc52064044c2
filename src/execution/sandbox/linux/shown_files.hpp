#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/linux/file_identity.hpp"
#include "cordon/confined_policy.hpp"
#include "execution/sandbox/linux/view_alarm.hpp"
#include "execution/sandbox/linux/view_lapses.hpp"
#include "launcher/protocol/plan.hpp"
#include "policy/settings_files.hpp"

namespace cordon::sandbox {

struct ShownFile {
  enum class Role : std::uint8_t {
    /// Beside a hidden path, so that Landlock has a rule for this file alone.
    neighbour,
    in_home,
    settings,
  };
  std::string path;
  Role role;
  base::FileIdentity seen;
  policy::Syntax syntax = policy::Syntax::none;
  /// Settings that had no secret, so that Landlock lets the command read the file itself.
  bool is_original = false;
};

/// Keeps readable what the host replaces, and keeps the copies of settings current.
struct ShownFiles {
  [[nodiscard]] static ShownFiles of(const ConfinedPolicy& confined, const protocol::FileRules& rules);

  void add_to(WatchedChanges& changes) const;
  [[nodiscard]] std::vector<protocol::Mend> look(const protocol::BackendFeatures& features,
                                                 ViewLapses& lapses);
  /// Those that Landlock alone can no longer show.
  [[nodiscard]] std::string note_on_lost() const;

  std::vector<ShownFile> files;
  std::vector<std::string> lost;
};

}  // namespace cordon::sandbox
