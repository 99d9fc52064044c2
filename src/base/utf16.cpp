#include "base/utf16.hpp"

#include <cstdint>

namespace cordon::base {
namespace {

void append_utf8(std::string& out, char32_t c) {
  const int trailing = c < 0x80 ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
  constexpr unsigned leads[] = {0, 0xc0, 0xe0, 0xf0};
  out += static_cast<char>(leads[trailing] | c >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80 | (c >> (6 * i) & 0x3f));
}

}  // namespace

std::optional<std::string> from_utf16(std::string_view bytes, bool big) {
  if (bytes.size() % 2 != 0) return std::nullopt;
  const auto unit = [&](std::size_t at) -> char32_t {
    if (at >= bytes.size()) return 0;
    return static_cast<std::uint8_t>(bytes[at + !big]) << 8 | static_cast<std::uint8_t>(bytes[at + big]);
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    char32_t c = unit(at);
    if ((c & 0xf800) == 0xd800) {
      at += 2;
      if (c >= 0xdc00 || (unit(at) & 0xfc00) != 0xdc00) return std::nullopt;
      c = 0x10000 + ((c & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    append_utf8(text, c);
  }
  return text;
}

}  // namespace cordon::base
