#pragma once

#include "execution/remote/linux/connection.hpp"
#include "execution/remote/linux/messages.hpp"

namespace cordon::remote {

/// Runs the command in the target, and relays its streams, its terminal and its questions. It is sent once.
[[nodiscard]] Result<Outcome> run_there(Connection& connection, const EnvironmentKey& key,
                                        const Policy& policy, const Command& command);

}  // namespace cordon::remote
