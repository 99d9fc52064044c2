#pragma once

#include "launcher/linux/confine/overlay.hpp"
#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

/// Turns this process's new mount namespace into the command's view: the host's tree, read-only but for the
/// plan's roots, with a /proc and ptys of its own.
/// Returns a writable /proc, to which no path leads.
[[nodiscard]] Result<Descriptor> build_mount_view(const protocol::Plan& plan,
                                                  const protocol::BackendFeatures& features,
                                                  const OverlayLinks& overlays);

/// bubblewrap binds devices on writable mounts, through which root could chmod the host's /dev/null, and lets
/// the host's later mounts in. Root can mend both.
[[nodiscard]] Result<> seal_bubblewrap_view();

}  // namespace cordon::launcher
