#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cordon::base {

[[nodiscard]] std::string concat_all(std::initializer_list<std::string_view> parts);

template <class... Parts>
[[nodiscard]] std::string concat(const Parts&... parts) {
  return concat_all({std::string_view(parts)...});
}

[[nodiscard]] std::string join(const std::vector<std::string>& parts, std::string_view separator);
/// Leaves out empty pieces.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
/// Without their newlines. Keeps empty ones.
[[nodiscard]] std::vector<std::string_view> lines_of(std::string_view text);
/// Such as "1 step" or "2 processes".
[[nodiscard]] std::string counted(std::uint64_t count, std::string_view noun);
/// Whether `text` is not empty, and all ASCII letters, digits and `punctuation`.
[[nodiscard]] bool has_only(std::string_view text, std::string_view punctuation);
/// `from` must not be empty.
void replace_all(std::string& text, std::string_view from, std::string_view to);
[[nodiscard]] std::string ascii_lower(std::string_view text);
/// Without those `letters` at either end.
[[nodiscard]] std::string_view trimmed(std::string_view text, std::string_view letters = " \t\r\n");
[[nodiscard]] std::string in_digits(std::uint64_t number, int radix);
/// Two digits for each byte.
[[nodiscard]] std::string hexadecimal(std::string_view bytes);
/// FNV-1a in hexadecimal, which is the same in every release. It does not resist collisions.
[[nodiscard]] std::string stable_digest(std::string_view text);

/// The length of the well-formed UTF-8 sequence that starts `text`, or 0.
[[nodiscard]] std::size_t utf8_sequence_length(std::string_view text);
/// Takes one well-formed sequence.
[[nodiscard]] char32_t code_point(std::string_view sequence);
[[nodiscard]] bool is_utf8(std::string_view text);
/// One line that a terminal cannot act on: controls, invisible and reordering characters, and invalid bytes
/// become escapes.
[[nodiscard]] std::string inert(std::string_view text);
/// `inert`, in single quotes.
[[nodiscard]] std::string quote(std::string_view text);
/// An inert word that bash reads back as exactly `text`.
[[nodiscard]] std::string shell_word(std::string_view text);
/// Such words, with spaces between them.
[[nodiscard]] std::string shell_line(const std::vector<std::string>& words);

/// A null-terminated view of `strings`, for the exec family.
[[nodiscard]] std::vector<char*> c_strings(const std::vector<std::string>& strings);

template <class Number>
[[nodiscard]] std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number value{};
  const char* const begin = std::to_address(text.begin());
  const auto [stop, error] = std::from_chars(begin, begin + text.size(), value, base);
  if (error != std::errc{} || stop != begin + text.size()) return std::nullopt;
  return value;
}

template <class Range, class Value>
[[nodiscard]] bool contains(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

template <class T>
void append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

inline void add_once(std::vector<std::string>& list, std::string entry) {
  if (!contains(list, entry)) list.push_back(std::move(entry));
}

}  // namespace cordon::base
