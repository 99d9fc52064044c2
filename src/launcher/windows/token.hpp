#pragma once

#include <optional>
#include <string>

#include "base/descriptor.hpp"

namespace cordon::launcher {

/// This process's token without its privileges, which may write only where an entry also names `call`,
/// `workspace`, the logon session or Everyone. Without the last two no program would start.
[[nodiscard]] Result<base::Descriptor> make_restricted_token(const std::string& call,
                                                             const std::optional<std::string>& workspace);

}  // namespace cordon::launcher
