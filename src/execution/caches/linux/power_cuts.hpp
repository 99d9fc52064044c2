#pragma once

#include <cstdint>
#include <string>

#include "base/descriptor.hpp"

// A layer ignores fsync, so a power cut can leave its files cut short. Nothing here waits for the disk
// either. The kernel writes the oldest changes first, so a small file that has survived vouches for those
// before it.

namespace cordon::caches {

/// After a command has ended.
void leave_witness(const std::string& layer);

/// Whether the machine has restarted since `last_used`, and no witness vouches for a file in `part`.
[[nodiscard]] bool may_be_torn(const std::string& layer, const base::Descriptor& part,
                               std::int64_t last_used);

}  // namespace cordon::caches
