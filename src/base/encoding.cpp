#include "base/encoding.hpp"

#include <cstdint>

#include "base/text.hpp"

namespace cordon::base {
namespace {

constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr std::string_view little_mark = "\xff\xfe";
constexpr std::string_view big_mark = "\xfe\xff";

std::string to_utf16(std::string_view text, bool big) {
  std::string bytes(big ? big_mark : little_mark);
  const auto append_unit = [&](char32_t unit) {
    bytes += {static_cast<char>(big ? unit >> 8 : unit), static_cast<char>(big ? unit : unit >> 8)};
  };
  while (!text.empty()) {
    const std::size_t length = utf8_sequence_length(text);
    const char32_t c = length == 0 ? 0xfffd : code_point(text.substr(0, length));
    if (c >= 0x10000) append_unit(0xd800 | (c - 0x10000) >> 10);
    append_unit(c >= 0x10000 ? 0xdc00 | (c & 0x3ff) : c);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return bytes;
}

void append_utf8(std::string& out, char32_t c) {
  const int trailing = c < 0x80 ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
  constexpr unsigned leads[] = {0, 0xc0, 0xe0, 0xf0};
  out += static_cast<char>(leads[trailing] | c >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80 | (c >> (6 * i) & 0x3f));
}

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

}  // namespace

std::string base64(std::string_view bytes) {
  std::string out;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    std::uint32_t bits = 0;
    for (std::size_t i = 0; i < 3; ++i) {
      bits = bits << 8 | (i < group.size() ? static_cast<unsigned char>(group[i]) : 0U);
    }
    for (std::size_t i = 0; i < 4; ++i) out += i <= group.size() ? alphabet[bits >> (18 - 6 * i) & 63] : '=';
  }
  return out;
}

std::optional<std::string> from_base64(std::string_view text) {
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
  return base64(bytes) == text ? std::optional(bytes) : std::nullopt;
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const std::optional<std::uint8_t> escaped =
        text.size() >= 3 && text[0] == '%' ? parse_number<std::uint8_t>(text.substr(1, 2), 16) : std::nullopt;
    decoded += escaped ? static_cast<char>(*escaped) : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

std::optional<SavedText> SavedText::decode(std::string bytes) {
  if (bytes.starts_with(utf8_mark))
    return SavedText{Encoding::utf8_with_mark, bytes.substr(utf8_mark.size())};
  const bool big = bytes.starts_with(big_mark);
  if (!big && !bytes.starts_with(little_mark)) return SavedText{Encoding::bytes, std::move(bytes)};
  std::optional<std::string> text = from_utf16(std::string_view(bytes).substr(2), big);
  if (!text) return std::nullopt;
  return SavedText{big ? Encoding::utf16_big : Encoding::utf16_little, *std::move(text)};
}

std::string SavedText::encode() const {
  if (encoding == Encoding::bytes) return text;
  if (encoding == Encoding::utf8_with_mark) return concat(utf8_mark, text);
  return to_utf16(text, encoding == Encoding::utf16_big);
}

}  // namespace cordon::base
