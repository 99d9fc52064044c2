#pragma once

#include <string>
#include <vector>

#include "cordon/error.hpp"

namespace cordon::compat {

/// Moves this process, for good, to a view of the files in which /tmp is a new, empty filesystem that holds
/// only those of `kept` that lie under it. False, with nothing changed, if the host allows no such view.
[[nodiscard]] Result<bool> enter_empty_tmp(const std::vector<std::string>& kept);

/// What this user could read in /dev that bubblewrap's `--dev` does not show.
[[nodiscard]] std::vector<std::string> extra_devices();

}  // namespace cordon::compat
