#pragma once

#include <string_view>

namespace cordon::launcher {

/// Replaces the name and the command line that ps shows. Overwrites the original argv.
void set_process_title(std::string_view title);

}  // namespace cordon::launcher
