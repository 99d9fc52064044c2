#pragma once

#include "launcher/protocol/messages.hpp"

// The launcher leaves some jobs to `cordon launch-helper JOB`, whose stdin is a socket with the frames of
// `base/linux/frames.hpp`. The helper reads the sealed plan, answers, and works until the socket is shut
// down.

namespace cordon::protocol::helpers {

inline constexpr const char* command = "launch-helper";

/// Its text is the path of a cgroup for the command, if there is one. It watches the descendants of whoever
/// then sends a byte, and answers with an `Ending` when they are to be ended, or else at the shutdown.
inline constexpr const char* limits = "limits";
/// Its texts are notes. It gets the keeper's end of the proxy's channel as 3, and any session's space as 4.
inline constexpr const char* ports = "ports";

struct Answer {
  std::optional<Error> failure;
  Strings texts;
};

}  // namespace cordon::protocol::helpers
