#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon::base {

[[nodiscard]] std::string base64(std::string_view bytes);
/// Accepts exactly what `base64` writes.
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);
/// A `%` that starts no escape stays.
[[nodiscard]] std::string percent_decoded(std::string_view text);

inline constexpr std::string_view utf8_mark = "\xef\xbb\xbf";

/// A file's text, and how the file spells it.
struct SavedText {
  /// By the byte order mark. `bytes` has none: it is UTF-8, or any other encoding that extends ASCII.
  enum class Encoding { bytes, utf8_with_mark, utf16_little, utf16_big };

  /// Absent for ill-formed UTF-16.
  [[nodiscard]] static std::optional<SavedText> decode(std::string bytes);
  /// Gives back exactly the bytes that were decoded.
  [[nodiscard]] std::string encode() const;

  Encoding encoding = Encoding::bytes;
  /// Without the mark. UTF-16 is converted to UTF-8.
  std::string text;
};

}  // namespace cordon::base
