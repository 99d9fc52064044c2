#include "execution/files/text_format.hpp"

#include <cstring>
#include <functional>
#include <optional>

#include "base/text.hpp"

namespace cordon::files {
namespace {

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

/// `std::string::find` takes time with the product of the two lengths on repetitive text.
std::size_t find_linearly(std::string_view text, std::string_view wanted, std::size_t from) {
  const char* const begin = std::to_address(text.begin());
#ifdef __linux__
  const auto* const found = static_cast<const char*>(
      memmem(begin + from, text.size() - from, std::to_address(wanted.begin()), wanted.size()));
  return found == nullptr ? std::string::npos : found - begin;
#else
  // Elsewhere memmem is absent or naive.
  const char* const end = begin + text.size();
  const char* const found = std::boyer_moore_searcher(wanted.begin(), wanted.end())(begin + from, end).first;
  return found == end ? std::string::npos : found - begin;
#endif
}

}  // namespace

std::string_view image_type(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG\r\n\x1a\n")) return "image/png";
  if (bytes.starts_with("\xff\xd8\xff")) return "image/jpeg";
  // A text could start with the letters of these two.
  if (!bytes.contains('\0')) return {};
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "image/gif";
  return bytes.size() > 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP" ? "image/webp" : "";
}

Result<base::SavedText> decode(std::string bytes) {
  std::optional<base::SavedText> saved = base::SavedText::decode(std::move(bytes));
  // A stray NUL far into a log does not make it binary.
  if (!saved || std::string_view(saved->text).substr(0, 8192).contains('\0'))
    return fail(codes::fs_not_text, "it holds binary data, not text");
  return *std::move(saved);
}

Result<std::size_t> replace_in(std::string& text, const Replacement& replacement) {
  const std::string wanted = with_endings(replacement.old_text, "\n");
  const std::string new_lf = with_endings(replacement.new_text, "\n");
  const std::string new_crlf = with_endings(replacement.new_text, "\r\n");
  if (wanted.empty()) return fail(codes::usage, "the text to replace is empty");
  if (wanted == new_lf) return fail(codes::usage, "the old and the new text are the same");

  const std::string plain = with_endings(text, "\n");
  std::size_t match = find_linearly(plain, wanted, 0);
  if (match == std::string::npos)
    return fail(codes::fs_no_match, "the text to replace does not occur; it must match exactly, spaces too");
  if (!replacement.everywhere && find_linearly(plain, wanted, match + 1) != std::string::npos) {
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
  for (; match != std::string::npos; match = find_linearly(plain, wanted, in_plain), ++count) {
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

}  // namespace cordon::files
