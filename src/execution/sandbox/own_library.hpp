#pragma once

#include <optional>
#include <string>

namespace cordon::sandbox {

/// The absolute path of the shared library that holds this code. Absent if the program itself holds it.
[[nodiscard]] std::optional<std::string> own_library();

}  // namespace cordon::sandbox
