#pragma once

#include <string>
#include <vector>

#include "launcher/protocol/plan.hpp"

// A layer is named after the paths that it masks, and version 0.1 masked others, for an agent none. So what
// its commands built reaches such a layer as a copy.

namespace cordon::caches {

/// The workspace's layers from that version, if `overlay` masks anything and has no layer yet.
[[nodiscard]] std::vector<std::string> carried_layers_for(const protocol::Overlay& overlay);

/// Makes the layer of what those hold, but for the masked paths. On failure it stays absent.
void start_layer_from(const std::vector<std::string>& carried, const protocol::Overlay& overlay);

}  // namespace cordon::caches
