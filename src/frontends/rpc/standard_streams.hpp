#pragma once

#include <chrono>
#include <functional>
#include <string_view>

#include "cordon/error.hpp"

namespace cordon::rpc {

enum class Parting { end_of_input, signal };

inline constexpr std::chrono::seconds time_to_end{5};

/// Passes on what arrives at stdin until it ends, stdout's reader goes, or the process is told to end. For a
/// program, not a library: it takes over SIGTERM, SIGINT, SIGHUP and SIGPIPE for good. After one of the first
/// three, the process has `grace` and `time_to_end` to end by itself.
[[nodiscard]] Result<Parting> read_standard_input(const std::function<void(std::string_view)>& receive,
                                                  std::chrono::milliseconds grace);

}  // namespace cordon::rpc
