#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/process.hpp"
#include "base/windows/api.hpp"

namespace cordon::win {

/// A process and all that it starts. They end when `job` closes, and cannot leave it.
struct Child {
  base::Descriptor job;
  base::Descriptor process;
};

/// Starts `request.argv[0]`, a program or a batch file, with `token` unless that is null. Of two variables
/// with one name the later counts, and a name alone removes it. A failure also sets the last error.
[[nodiscard]] Result<Child> start_child(const base::SpawnRequest& request, HANDLE token, DWORD flags);

}  // namespace cordon::win
