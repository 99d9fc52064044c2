#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"

// What the cases work on, which differs from one system to the next.

namespace cordon::verify {

/// Directories that may hold a fixture, best first.
[[nodiscard]] std::vector<std::string> fixture_areas();

/// Fills the two empty directories of the case `name`. Whatever can later be read from the result, which may
/// be empty, was written to a special file outside.
[[nodiscard]] Result<base::Descriptor> fill_fixture(std::string_view name, const std::string& outside,
                                                    const std::string& inside);

/// Everything about one file that a command could change, as text to compare. Follows no link.
[[nodiscard]] std::string describe_file(const std::string& path);

}  // namespace cordon::verify
