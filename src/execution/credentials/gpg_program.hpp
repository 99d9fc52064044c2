#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cordon/error.hpp"

namespace cordon::credentials {

/// Under this name, `cordon` is git's gpg inside the sandbox.
inline constexpr std::string_view gpg_program_name = "cordon-gpg";

/// Has the call make a signature, or else becomes the real gpg. `program` is the path by which it was
/// started.
[[nodiscard]] Result<int> act_as_gpg(const std::string& program, std::span<const std::string> arguments);

}  // namespace cordon::credentials
