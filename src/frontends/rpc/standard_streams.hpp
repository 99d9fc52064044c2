#pragma once

#include <chrono>
#include <functional>
#include <string_view>

#include "cordon/error.hpp"

namespace cordon::rpc {

enum class Parting { end_of_input, signal };

/// Passes on what arrives at stdin until it ends, stdout's reader goes, or the process is told to end. For a
/// program, not a library: it takes over SIGTERM, SIGINT, SIGHUP and SIGPIPE for good. After one of the first
/// three, the process has `patience` to end by itself.
[[nodiscard]] Result<Parting> read_standard_input(const std::function<void(std::string_view)>& receive,
                                                  std::chrono::seconds patience);

}  // namespace cordon::rpc
