#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

// The two ways in which git's binary files hold a number.

namespace cordon::policy::git {

[[nodiscard]] inline std::uint32_t big_endian(std::string_view bytes, std::size_t at, std::size_t size = 4) {
  std::uint32_t number = 0;
  for (const char byte : bytes.substr(at, size)) number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

/// Unlike in LEB128, the highest bits come first, and each further byte adds one to those before it.
[[nodiscard]] inline std::optional<std::uint64_t> take_varint(std::string_view bytes, std::size_t& at) {
  std::uint64_t number = 0;
  for (const std::size_t end = std::min(at + 9, bytes.size()); at < end; ++number) {
    const auto byte = static_cast<unsigned char>(bytes[at++]);
    number = number << 7 | (byte & 0x7f);
    if ((byte & 0x80) == 0) return number;
  }
  return std::nullopt;
}

}  // namespace cordon::policy::git
