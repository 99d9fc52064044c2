#include "base/windows/pure/pattern.hpp"

#include <vector>

#include "base/text.hpp"

namespace cordon::win {
namespace {

/// The length of the `*`, `?`, `[set]` or plain byte that starts `pattern`.
std::size_t element_length(std::string_view pattern) {
  if (!pattern.starts_with('[')) return 1;
  const std::size_t end = pattern.find(']', pattern.starts_with("[!") || pattern.starts_with("[^") ? 3 : 2);
  return end == std::string_view::npos ? 1 : end + 1;
}

bool element_takes(std::string_view element, unsigned char c) {
  if (element.size() == 1) return element == "?" || static_cast<unsigned char>(element[0]) == c;
  const bool is_negated = element[1] == '!' || element[1] == '^';
  std::string_view set = element.substr(is_negated ? 2 : 1);
  set.remove_suffix(1);
  while (!set.empty()) {
    const std::size_t last = set.size() > 2 && set[1] == '-' ? 2 : 0;
    if (c >= static_cast<unsigned char>(set[0]) && c <= static_cast<unsigned char>(set[last]))
      return !is_negated;
    set.remove_prefix(last + 1);
  }
  return is_negated;
}

}  // namespace

bool matches_pattern(std::string_view pattern, std::string_view text) {
  const std::string lower_pattern = base::ascii_lower(pattern);
  const std::string lower_text = base::ascii_lower(text);
  // For each length, whether the elements so far can take that much of the text.
  std::vector<char> reached(text.size() + 1);
  reached[0] = 1;
  for (std::string_view rest = lower_pattern; !rest.empty();) {
    const std::string_view element = rest.substr(0, element_length(rest));
    rest.remove_prefix(element.size());
    if (element == "*") {
      std::fill(std::ranges::find(reached, 1), reached.end(), 1);
      continue;
    }
    for (std::size_t at = text.size(); at > 0; --at)
      reached[at] = reached[at - 1] != 0 && element_takes(element, lower_text[at - 1]) ? 1 : 0;
    reached[0] = 0;
  }
  return reached.back() != 0;
}

}  // namespace cordon::win
