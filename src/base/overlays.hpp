#pragma once

#include <optional>
#include <string>

// What code outside the launcher needs to know of overlay filesystems. Only Linux has them.

namespace cordon::base {

extern const bool has_overlays;

/// Whether an overlay that this user mounts could take changes to `directory`.
[[nodiscard]] bool can_copy_up(const std::string& directory);

/// Where the file lies that an overlay with this layer shows at `path`: in the layer, or at `path` itself.
/// Absent if it was removed there.
[[nodiscard]] std::optional<std::string> source_in_overlay(const std::string& layer, const std::string& path);

/// Whether a running command has this layer mounted.
[[nodiscard]] bool is_layer_in_use(const std::string& layer);

}  // namespace cordon::base
