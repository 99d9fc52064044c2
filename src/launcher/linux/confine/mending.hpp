#pragma once

#include <string>
#include <vector>

#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

/// For the front: changes the view in the mount namespace `mounts`, for a command that runs. Returns an
/// errno.
[[nodiscard]] int mend_view(int mounts, const std::string& home, const protocol::Mend& mend);

/// For a process of its own. Takes a mount namespace from `channel`, shows `parts` in its private home, and
/// answers with one byte if all went well.
[[noreturn]] void fill_home(int channel, const std::string& home, const std::vector<std::string>& parts);

}  // namespace cordon::launcher
