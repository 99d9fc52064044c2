#pragma once

#include <sys/types.h>

#include <vector>

// A process's exclusive locks on bytes of a file. The kernel drops them when it dies or closes the file, and
// names their holder to others, so they say who is alive without any clean-up.

namespace cordon::base {

struct ByteRange {
  off_t start = 0;
  off_t length = 1;
};

[[nodiscard]] bool try_lock(int file, ByteRange range);
[[nodiscard]] bool wait_for_lock(int file, ByteRange range);
/// Takes one free byte of `range`.
[[nodiscard]] bool lock_a_byte_of(int file, ByteRange range);
void unlock(int file, ByteRange range);

/// The other processes that hold a lock there. One in a PID namespace that this process cannot see is 0.
[[nodiscard]] std::vector<pid_t> lock_holders(int file, ByteRange range);

}  // namespace cordon::base
