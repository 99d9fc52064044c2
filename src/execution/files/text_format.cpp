#include "execution/files/text_format.hpp"

#include <cstdint>
#include <optional>

#include "base/text.hpp"
#include "base/utf16.hpp"

namespace cordon::files {
namespace {

constexpr std::string_view utf8_mark = "\xef\xbb\xbf";
constexpr std::string_view little_mark = "\xff\xfe";
constexpr std::string_view big_mark = "\xfe\xff";

std::string to_utf16(std::string_view text, bool big) {
  std::string bytes(big ? big_mark : little_mark);
  const auto append_unit = [&](char32_t unit) {
    bytes += {static_cast<char>(big ? unit >> 8 : unit), static_cast<char>(big ? unit : unit >> 8)};
  };
  while (!text.empty()) {
    const std::size_t length = base::utf8_sequence_length(text);
    char32_t c = length == 0 ? 0xfffd : static_cast<std::uint8_t>(text[0]) & (0xffU >> length);
    for (std::size_t i = 1; i < length; ++i) c = c << 6 | (text[i] & 0x3f);
    if (c >= 0x10000) append_unit(0xd800 | (c - 0x10000) >> 10);
    append_unit(c >= 0x10000 ? 0xdc00 | (c & 0x3ff) : c);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return bytes;
}

bool is_crlf_at(std::string_view text, std::size_t at) {
  return text.substr(at, 2) == "\r\n";
}

std::string with_endings(std::string_view text, std::string_view ending) {
  std::string out;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (is_crlf_at(text, at)) continue;
    text[at] == '\n' ? out += ending : out += text[at];
  }
  return out;
}

}  // namespace

Result<Decoded> decode(std::string bytes) {
  Decoded decoded;
  std::optional<std::string> text;
  if (const bool big = bytes.starts_with(big_mark); big || bytes.starts_with(little_mark)) {
    decoded.encoding = big ? Encoding::utf16_big : Encoding::utf16_little;
    text = base::from_utf16(std::string_view(bytes).substr(2), big);
  } else {
    if (bytes.starts_with(utf8_mark)) {
      decoded.encoding = Encoding::utf8_with_mark;
      bytes.erase(0, utf8_mark.size());
    }
    text = std::move(bytes);
  }
  // A stray NUL far into a log does not make it binary.
  if (!text || std::string_view(*text).substr(0, 8192).contains('\0'))
    return fail(codes::fs_not_text, "it holds binary data, not text");
  decoded.text = *std::move(text);
  return decoded;
}

std::string encode(const Decoded& decoded) {
  if (decoded.encoding == Encoding::bytes) return decoded.text;
  if (decoded.encoding == Encoding::utf8_with_mark) return base::concat(utf8_mark, decoded.text);
  return to_utf16(decoded.text, decoded.encoding == Encoding::utf16_big);
}

Result<std::size_t> replace_in(std::string& text, const Replacement& replacement) {
  const std::string wanted = with_endings(replacement.old_text, "\n");
  const std::string new_lf = with_endings(replacement.new_text, "\n");
  const std::string new_crlf = with_endings(replacement.new_text, "\r\n");
  if (wanted.empty()) return fail(codes::usage, "the text to replace is empty");
  if (wanted == new_lf) return fail(codes::usage, "the old and the new text are the same");

  const std::string plain = with_endings(text, "\n");
  std::size_t match = plain.find(wanted);
  if (match == std::string::npos)
    return fail(codes::fs_no_match, "the text to replace does not occur; it must match exactly, spaces too");
  if (!replacement.everywhere && plain.find(wanted, match + 1) != std::string::npos) {
    return fail(codes::fs_ambiguous_match,
                "the text to replace occurs more than once; give more of its surroundings, or replace all");
  }

  // `in_plain` and `in_text` mark the same place in the two strings.
  std::size_t in_plain = 0;
  std::size_t in_text = 0;
  const auto advance_to = [&](std::size_t place) {
    for (; in_plain < place; ++in_plain) in_text += is_crlf_at(text, in_text) ? 2 : 1;
  };
  const std::size_t last_newline = text.rfind('\n');
  std::size_t newline = text.find('\n');
  std::string changed;
  std::size_t count = 0;
  for (; match != std::string::npos; match = plain.find(wanted, in_plain), ++count) {
    const std::size_t kept_from = in_text;
    advance_to(match);
    changed.append(text, kept_from, in_text - kept_from);
    if (newline < in_text && newline != last_newline)
      newline = std::min(text.find('\n', in_text), last_newline);
    changed += newline != std::string::npos && newline > 0 && text[newline - 1] == '\r' ? new_crlf : new_lf;
    if (changed.size() > 2 * max_edit_bytes)
      return fail(codes::fs_too_large, "the result would be too large");
    advance_to(match + wanted.size());
  }
  changed.append(text, in_text);
  text = std::move(changed);
  return count;
}

void LinePicker::feed(std::string_view piece) {
  while (!piece.empty()) {
    const std::size_t length = std::min(piece.find('\n'), piece.size() - 1) + 1;
    if (at_line_start_) ++picked_.total_lines;
    if (!full_ && picked_.total_lines >= range_.first) take(piece.substr(0, length));
    at_line_start_ = piece[length - 1] == '\n';
    piece.remove_prefix(length);
  }
}

void LinePicker::take(std::string_view part_of_line) {
  if (at_line_start_) {
    full_ = picked_.line_count == range_.count;
    if (full_) return;
    line_start_ = picked_.text.size();
    ++picked_.line_count;
  }
  const std::size_t room = range_.max_bytes - picked_.text.size();
  picked_.text += part_of_line.substr(0, room);
  if (part_of_line.size() <= room) return;
  full_ = true;
  picked_.cut = picked_.line_count == 1;
  if (picked_.cut) return;
  picked_.text.resize(line_start_);
  --picked_.line_count;
}

FileText LinePicker::finish() && {
  return std::move(picked_);
}

}  // namespace cordon::files
