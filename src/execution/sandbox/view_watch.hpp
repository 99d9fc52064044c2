#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cordon/confined_policy.hpp"
#include "cordon/outcome.hpp"
#include "execution/status/status.hpp"

// Mounts and Landlock know a file by its inode. When the host puts another under the same name, as editors
// do, a hidden file would show and a readable one would not. This notices, and says what to mend.

namespace cordon::sandbox {

class ViewWatch {
 public:
  /// Before the launch. Null if nothing is hidden, or the system's guards go by names. With `rematched`,
  /// the policy as it was given, its patterns are matched again while the command runs.
  [[nodiscard]] static std::shared_ptr<ViewWatch> make(const ConfinedPolicy& confined,
                                                       const protocol::Plan& plan, const Policy* rematched);
  virtual ~ViewWatch() = default;

  /// Readable when it is time to `attend`.
  [[nodiscard]] virtual int descriptor() const = 0;
  [[nodiscard]] virtual std::vector<protocol::Mend> attend(const protocol::BackendFeatures& features) = 0;
  /// For when the command has ended. Takes a last look, and takes back what was not given after all.
  virtual void finish(const protocol::BackendFeatures& features, bool failed, SandboxFacts& facts) = 0;
};

}  // namespace cordon::sandbox
