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

  /// Before the launch. Null if nothing is hidden, or the system's guards go by names. With `rematched`,
  /// the policy as it was given, its patterns are matched again while the command runs.
  [[nodiscard]] static std::shared_ptr<ViewWatch> make(const ConfinedPolicy& confined, protocol::Plan& plan,
                                                       const Policy* rematched, const LaterHidden& later);
  /// For that subcommand. Takes the watch from stdin, and writes instructions for as long as they are read.
  [[nodiscard]] static Result<> stand_in();
  virtual ~ViewWatch() = default;

  /// Readable when it is time to `attend`.
  [[nodiscard]] virtual int descriptor() const = 0;
  [[nodiscard]] virtual std::vector<protocol::Mend> attend(const protocol::BackendFeatures& features) = 0;
  /// The command is about to change `path`; see `WatchRules::noticed_names`.
  virtual void note_call(const std::string& path) = 0;
  /// For when processes run on. Returns the stand-in, if one has started.
  [[nodiscard]] virtual std::optional<base::Process> hand_over(const protocol::BackendFeatures& features,
                                                               int instructions) = 0;
  /// For when the command has ended. Takes a last look, and takes back what was not given after all.
  virtual void finish(const protocol::BackendFeatures& features, bool failed, SandboxFacts& facts) = 0;
};

}  // namespace cordon::sandbox
