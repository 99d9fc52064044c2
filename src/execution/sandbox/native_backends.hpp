#pragma once

#include <string>
#include <vector>

#include "launcher/protocol/backend.hpp"

// What differs from one operating system to the next.

namespace cordon::sandbox {

/// Best first.
[[nodiscard]] std::vector<protocol::Backend> native_chain();

/// What a person can do about a backend that failed its probe for `reason`.
[[nodiscard]] std::string fix_for(protocol::Backend backend, const std::string& reason,
                                  const std::string& launcher);

}  // namespace cordon::sandbox
