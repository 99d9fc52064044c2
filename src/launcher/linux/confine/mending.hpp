#pragma once

#include <string>

#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

/// For the front: changes the view in the mount namespace `mounts`, for a command that runs. Returns an
/// errno.
[[nodiscard]] int mend_view(int mounts, const std::string& home, const protocol::Mend& mend);

}  // namespace cordon::launcher
