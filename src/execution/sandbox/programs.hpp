#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cordon/sandbox.hpp"

// Whatever sets up confinement runs unconfined, so it must never be something that a command put there.

namespace cordon::sandbox {

/// Where the launcher is, or was expected to be.
[[nodiscard]] std::string find_launcher(const ProviderSettings& settings);

/// Searches PATH, less relative entries and anything in or reached through `untrusted`. A name with a slash
/// is taken as it is. Empty if there is none.
[[nodiscard]] std::string find_trusted_program(const std::string& name,
                                               const std::vector<std::string>& untrusted);

[[nodiscard]] std::string find_bubblewrap(const ProviderSettings& settings,
                                          const std::vector<std::string>& untrusted);

/// The absolute path of the shared library that holds this code. Absent if the program itself holds it.
[[nodiscard]] std::optional<std::string> own_library();

}  // namespace cordon::sandbox
