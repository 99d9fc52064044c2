#pragma once

#include <string>
#include <vector>

#include "execution/environment/machine.hpp"

namespace cordon::session {

/// A granted path was link-free when it was shown. Takes out, and returns, those that now lead elsewhere.
[[nodiscard]] Result<std::vector<std::string>> take_redirected_paths(Machine& machine, Widening& widening);

/// Takes out, and returns, the writable paths that are absent and cannot be made.
[[nodiscard]] Result<std::vector<std::string>> take_unmakeable_paths(Machine& machine, Widening& widening);

}  // namespace cordon::session
