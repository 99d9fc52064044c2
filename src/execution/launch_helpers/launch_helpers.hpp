#pragma once

#include <string_view>

#include "cordon/error.hpp"

namespace cordon::launch_helpers {

/// Does one job for the launcher that started this process; see `launcher/protocol/linux/helpers.hpp`.
[[nodiscard]] Result<> serve(std::string_view job);

}  // namespace cordon::launch_helpers
