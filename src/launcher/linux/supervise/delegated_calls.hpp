#pragma once

#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

/// Makes a call that the keeper has checked and the host has allowed. It falls to the front because the
/// keeper shares the command's mounts. Returns 0 or an errno.
[[nodiscard]] int make_delegated_call(const protocol::DelegatedCall& call);

}  // namespace cordon::launcher
