#pragma once

#include "cordon/config.hpp"

// In a container or on another machine, `~` is that place's home directory.

namespace cordon::config {

/// True for `~`, `~/PATH`, and either after `VARIABLE=`.
[[nodiscard]] bool starts_at_home(std::string_view text);

/// Other text is left as it is. Fails with USAGE if `home` is needed and empty.
[[nodiscard]] Result<std::string> with_home(const std::string& text, const std::string& home);

/// The config as it would have been read by a user with this home directory, as far as policy goes.
[[nodiscard]] Result<Config> with_home(Config config, const std::string& home);

}  // namespace cordon::config
