#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "launcher/protocol/plan.hpp"

namespace cordon::caches {

/// While a process has a file open or mapped, the overlay keeps giving that file for its name, to every
/// command. This frees the names whose files the host has replaced, for the processes below `fronts`.
void free_held_names(const protocol::Overlay& overlay, std::vector<pid_t> fronts);

/// A directory's name cannot be freed, and the overlay lists nothing there. These are the directories that
/// `free_held_names` has found so since the layer was last idle.
[[nodiscard]] std::vector<std::string> stale_directories(const protocol::Overlay& overlay);

}  // namespace cordon::caches
