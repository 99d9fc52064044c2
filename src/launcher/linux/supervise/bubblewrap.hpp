#pragma once

#include "launcher/linux/supervise/keeper.hpp"

namespace cordon::launcher {

/// The first argument of the launcher that bubblewrap starts.
inline constexpr std::string_view inside_flag = "--inside-bubblewrap";

/// A mount costs bubblewrap ten times what it costs cordon, so another process fills the private home. After
/// this error, the attempt is to be repeated with `bubblewrap_fills_home`.
inline constexpr std::string_view home_not_filled = "the private home could not be filled from outside";

/// Replaces this process with bubblewrap, which starts the keeper in the sandbox. Its own messages go to
/// `bubblewrap_errors`. Returns only on failure.
[[nodiscard]] Result<> exec_bubblewrap(const protocol::Plan& plan, const KeeperLinks& links,
                                       int bubblewrap_errors);

/// The other side: `setup_file` is the argument after `inside_flag`. Returns only on failure.
[[nodiscard]] Result<> keep_inside_bubblewrap(std::string_view setup_file);

}  // namespace cordon::launcher
