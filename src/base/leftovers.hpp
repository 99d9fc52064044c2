#pragma once

#include <string>
#include <string_view>

#include "base/descriptor.hpp"

// A process that is killed cannot remove the directories that it made. So each is listed in a ledger in the
// state directory, and locked while it is in use; a later run removes what is listed and not locked.

namespace cordon::base {

/// Both are empty if the user has no state directory, and on every system but Linux.
[[nodiscard]] std::string in_state_directory(std::string_view name);
[[nodiscard]] inline std::string leftovers_ledger() {
  return in_state_directory("made");
}

/// Has a later run remove `directory`, with all that it holds, once the returned lock is closed. It must be
/// link-free, and its name must start with "cordon-". Does nothing where no ledger can be kept.
[[nodiscard]] Descriptor list_as_temporary(const std::string& directory);

}  // namespace cordon::base
