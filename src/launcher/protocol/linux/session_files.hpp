#pragma once

#include <string_view>

#include "base/linux/byte_locks.hpp"

// The files in `Plan::session.directory`. Both kinds last only as long as the processes that lock them.

namespace cordon::protocol {

/// A space is what the calls of one policy share. Its file is empty, and its time is that of its last use.
inline constexpr std::string_view space_suffix = ".space";

namespace space_locks {
inline constexpr off_t many = off_t{1} << 24;
inline constexpr base::ByteRange starting_holder{0};
inline constexpr base::ByteRange holder{1};
/// A byte for each port.
inline constexpr off_t first_published_port = off_t{1} << 16;
/// A byte for each front, for each whose command still runs, and for each keeper that other calls may reach.
inline constexpr base::ByteRange fronts{many, many};
inline constexpr base::ByteRange running{2 * many, many};
inline constexpr base::ByteRange peers{3 * many, many};
/// And for each keeper that brokers TCP.
inline constexpr base::ByteRange on_loopback{4 * many, many};
}  // namespace space_locks

/// A record has a line with `Plan::session.record`, one with the id of the keeper or of its bubblewrap and
/// `grace_ms`, and then the `Report`s that came after the call's result. The front locks its first byte, and
/// ends the call on SIGTERM. A record stays after its front only if a limit ended what was left running.
inline constexpr std::string_view record_suffix = ".call";
/// Locked once the command has ended, and left processes.
inline constexpr base::ByteRange left_running_lock{2};

}  // namespace cordon::protocol
