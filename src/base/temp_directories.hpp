#pragma once

#include <string>
#include <vector>

namespace cordon::base {

/// The temp directories that the host's programs share whatever TMPDIR says, as resolved paths.
[[nodiscard]] std::vector<std::string> host_temp_directories();

}  // namespace cordon::base
