#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "base/encoding.hpp"
#include "cordon/files.hpp"

namespace cordon::files {

/// The media type, or empty for anything but the images that models take.
[[nodiscard]] std::string_view image_type(std::string_view bytes);

/// FS_NOT_TEXT for binary data.
[[nodiscard]] Result<base::SavedText> decode(std::string bytes);

/// Returns how many places it changed. LF and CRLF match each other, and new lines get the ending of the line
/// in which the match starts.
[[nodiscard]] Result<std::size_t> replace_in(std::string& text, const Replacement& replacement);

/// Picks a range of lines from text that arrives in pieces.
class LinePicker {
 public:
  explicit LinePicker(const LineRange& range) : range_(range) {}
  void feed(std::string_view piece);
  [[nodiscard]] FileText finish() && { return std::move(picked_); }

 private:
  void take(std::string_view part_of_line);

  LineRange range_;
  FileText picked_;
  std::size_t line_start_ = 0;
  bool at_line_start_ = true;
  bool full_ = false;
};

}  // namespace cordon::files
