#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/error.hpp"
#include "policy/host_pattern.hpp"

namespace cordon::policy {

struct HostList {
  /// With its `@`.
  std::string_view name;
  /// Separated by spaces.
  std::string_view patterns;
};

[[nodiscard]] std::span<const HostList> host_lists();
/// Which named list has the endpoint, or why none does. Empty if there is nothing to say.
[[nodiscard]] std::string advice_on_unlisted(const Endpoint& endpoint);

/// Reads patterns and `@name` lists. Fails with USAGE and names the cause.
[[nodiscard]] Result<std::vector<HostPattern>> parse_host_patterns(const std::vector<std::string>& entries);
/// The same as canonical text, in order and without repeats. Expanding the result again changes nothing.
[[nodiscard]] Result<std::vector<std::string>> expand_host_patterns(const std::vector<std::string>& entries);

}  // namespace cordon::policy
