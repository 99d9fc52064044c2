#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/process.hpp"
#include "cordon/command.hpp"
#include "cordon/confined_policy.hpp"
#include "cordon/outcome.hpp"
#include "execution/status/status.hpp"

// Mounts and Landlock know a file by its inode. When the host puts another under the same name, as editors
// do, a hidden file would show and a readable one would not. This notices, and says what to mend.

namespace cordon::sandbox {

class ViewWatch {
 public:
  /// The hidden subcommand that watches for a host that has gone.
  static constexpr std::string_view stand_in_command = "watch-view";

  /// Before the launch. Null if nothing is hidden, or the system's guards go by names. For an agent, the
  /// patterns of the policy as it was `given` are matched again while it runs.
  [[nodiscard]] static std::shared_ptr<ViewWatch> make(const ConfinedPolicy& confined, const Policy& given,
                                                       const Command& command, protocol::Plan& plan);
  /// For that subcommand. Takes the watch from stdin, and writes instructions for as long as they are read.
  /// Descriptor 3 has the launcher's reports of misses.
  [[nodiscard]] static Result<> stand_in();
  virtual ~ViewWatch() = default;

  /// Readable when it is time to `attend`.
  [[nodiscard]] virtual int descriptor() const = 0;
  /// Mends, and a `Cancel` if the command must not go on.
  [[nodiscard]] virtual std::vector<protocol::Instruction> attend(
      const protocol::BackendFeatures& features) = 0;
  /// The command is about to change `path`; see `WatchRules::noticed_names`. The mend must come first.
  [[nodiscard]] virtual std::optional<protocol::Mend> note_call(
      const std::string& path, const protocol::BackendFeatures& features) = 0;
  virtual void note_miss(const protocol::Missed& missed) = 0;
  /// For when processes run on. Returns the stand-in, if one has started.
  [[nodiscard]] virtual std::optional<base::Process> hand_over(const protocol::BackendFeatures& features,
                                                               int instructions, int reports) = 0;
  /// For when nothing of the command is left. Takes the last look now, while the launcher tidies up.
  virtual void note_ending(const protocol::BackendFeatures& features) = 0;
  /// For when the command has ended. Takes back what was not given after all.
  virtual void finish(const protocol::BackendFeatures& features, Outcome& outcome) = 0;
};

}  // namespace cordon::sandbox
