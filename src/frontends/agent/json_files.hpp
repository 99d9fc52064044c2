#pragma once

#include <optional>
#include <string_view>

#include "calls/report/json.hpp"

namespace cordon::agent {

enum class Comments { refused, ignored };

/// For a file that a command may have written. Absent if it is no JSON, or is nested very deeply.
[[nodiscard]] inline std::optional<report::Json> parse_json_file(std::string_view text, Comments comments) {
  constexpr int max_depth = 64;
  bool is_too_deep = false;
  const auto shallow = [&](int depth, report::Json::parse_event_t /*event*/, report::Json& /*value*/) {
    is_too_deep |= depth > max_depth;
    return !is_too_deep;
  };
  report::Json value = report::Json::parse(text, shallow, false, comments == Comments::ignored);
  if (value.is_discarded() || is_too_deep) return std::nullopt;
  return std::optional<report::Json>(std::in_place, std::move(value));
}

}  // namespace cordon::agent
