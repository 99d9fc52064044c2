#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace cordon::session {

/// Accepts exactly what `base::base64` writes.
[[nodiscard]] inline std::optional<std::string> from_base64(std::string_view text) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  unsigned bits = 0;
  int pending = 0;
  for (const char digit : text.substr(0, text.find('='))) {
    bits = bits << 6 | (alphabet.find(digit) & 63);
    pending += 6;
    if (pending < 8) continue;
    pending -= 8;
    bytes += static_cast<char>(bits >> pending);
  }
  return base::base64(bytes) == text ? std::optional(bytes) : std::nullopt;
}

}  // namespace cordon::session
