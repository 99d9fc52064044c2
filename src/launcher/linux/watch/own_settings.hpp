#pragma once

#include "launcher/linux/watch/resolve.hpp"

namespace cordon::launcher {

/// Opens in `writable_proc` a file that holds a harmless setting of the caller's own process, such as a
/// thread's name. Invalid for any other target.
[[nodiscard]] Descriptor open_own_setting(int writable_proc, const Call& call, const Resolved& target,
                                          const Caller& caller);

}  // namespace cordon::launcher
