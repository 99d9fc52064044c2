#pragma once

#include <sched.h>

namespace cordon::base {

/// Moves a thread, or with 0 the calling one, off `processor`, and leaves it free to come back. The kernel
/// often leaves a new one waiting for its parent's processor while another is idle.
inline void move_off_processor(pid_t thread, int processor) {
  cpu_set_t allowed{};
  if (processor < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(processor, &others);
  if (sched_setaffinity(thread, sizeof others, &others) == 0)
    sched_setaffinity(thread, sizeof allowed, &allowed);
}

}  // namespace cordon::base
