#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/git/disk.hpp"

namespace cordon::policy::git {

/// What a stack of reftables, oldest first, holds under `name`: "ref: " and another name, an object's id as
/// bytes, or "" if there is no such reference. Absent if a table on the way cannot be read.
[[nodiscard]] std::optional<std::string> look_up_ref(const std::vector<PartReader>& tables,
                                                     std::string_view name);

}  // namespace cordon::policy::git
