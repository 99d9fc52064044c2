#pragma once

#include <string>
#include <vector>

#include "cordon/error.hpp"

namespace cordon::agent {

/// What was saved in a copy and has had to give way to the original: the keys that lead to a member of a JSON
/// file, or none for the whole file.
using Dropped = std::vector<std::vector<std::string>>;

/// Brings what has changed in `source` since the last time into its copy, whose directory is link-free.
/// Nothing goes the other way, since the agent obeys `source` outside the sandbox. `marks` is a directory of
/// cordon's.
[[nodiscard]] Result<Dropped> refresh_copy(const std::string& source, const std::string& copy,
                                           const std::string& marks);

}  // namespace cordon::agent
