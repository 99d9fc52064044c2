#pragma once

#include <optional>
#include <string>

// What code outside the launcher needs to know of overlay filesystems. Only Linux has them.

namespace cordon::base {

extern const bool has_overlays;

/// Marks a directory that a command has removed and made again, so that it shows nothing of the host's.
inline constexpr const char* opaque_attribute = "user.overlay.opaque";

/// Whether an overlay that this user mounts could take changes to `directory`.
[[nodiscard]] bool can_copy_up(const std::string& directory);

/// Where the file lies that an overlay with this layer shows at `path`: in the layer, or at `path` itself.
/// Absent if it was removed there.
[[nodiscard]] std::optional<std::string> source_in_overlay(const std::string& layer, const std::string& path);

/// Whether a running command has this layer mounted.
[[nodiscard]] bool is_layer_in_use(const std::string& layer);

/// Renames a layer, unless a command uses it or is about to.
[[nodiscard]] bool move_idle_layer(const std::string& from, const std::string& to);

}  // namespace cordon::base
