#pragma once

#include <string>
#include <vector>

#include "cordon/policy.hpp"

namespace cordon::session {

/// A granted path was link-free when it was shown. Takes out, and returns, those that now lead elsewhere.
std::vector<std::string> take_redirected_paths(Widening& widening);

/// Whether the path exists, or could be made in order to grant it.
[[nodiscard]] bool can_be_granted(const std::string& path);

}  // namespace cordon::session
