#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "cordon/files.hpp"

namespace cordon::files {

/// `bytes` is UTF-8 without a mark, or any other encoding that extends ASCII.
enum class Encoding { bytes, utf8_with_mark, utf16_little, utf16_big };

struct Decoded {
  Encoding encoding = Encoding::bytes;
  std::string text;
};

/// FS_NOT_TEXT for binary data. `encode` gives back exactly the same bytes.
[[nodiscard]] Result<Decoded> decode(std::string bytes);
[[nodiscard]] std::string encode(const Decoded& decoded);

/// Returns how many places it changed. LF and CRLF match each other, and new lines get the ending of the line
/// in which the match starts.
[[nodiscard]] Result<std::size_t> replace_in(std::string& text, const Replacement& replacement);

/// Picks a range of lines from text that arrives in pieces.
class LinePicker {
 public:
  explicit LinePicker(const LineRange& range) : range_(range) {}
  void feed(std::string_view piece);
  [[nodiscard]] FileText finish() &&;

 private:
  void take(std::string_view part_of_line);

  LineRange range_;
  FileText picked_;
  std::size_t line_start_ = 0;
  bool at_line_start_ = true;
  bool full_ = false;
};

}  // namespace cordon::files
