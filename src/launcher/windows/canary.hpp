#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace cordon::launcher {

/// Fails unless this host holds `token` to its entries. Works in a new directory under `temp_root`, where an
/// entry for `sid`, which the token lists, must make the difference.
[[nodiscard]] Result<> prove_restriction(const base::Descriptor& token, const std::string& sid,
                                         const std::string& temp_root);

}  // namespace cordon::launcher
