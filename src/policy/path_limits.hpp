#pragma once

#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::policy {

// Each of these paths takes a mount, and Linux allows 100,000.
inline constexpr std::size_t max_grants = 10'000;
inline constexpr std::size_t max_protected = 10'000;
inline constexpr std::size_t max_hidden = 60'000;

[[nodiscard]] inline Result<> check_count(std::size_t count, std::size_t limit, std::string_view what) {
  if (count <= limit) return {};
  return fail(codes::usage,
              base::concat("the policy is past the limit of ", std::to_string(limit), " ", what, ", with ",
                           std::to_string(count), "; name a directory that holds them instead"));
}

}  // namespace cordon::policy
