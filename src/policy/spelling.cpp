#include "policy/spelling.hpp"

#include "base/conventions.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::policy {

std::string folded(std::string_view path) {
  // All the characters that Unicode folds to ASCII letters.
  constexpr std::pair<std::string_view, std::string_view> lookalikes[] = {
      {"\u00df", "ss"},  {"\u017f", "s"},  {"\u1e9e", "ss"}, {"\u212a", "k"},
      {"\ufb00", "ff"},  {"\ufb01", "fi"}, {"\ufb02", "fl"}, {"\ufb03", "ffi"},
      {"\ufb04", "ffl"}, {"\ufb05", "st"}, {"\ufb06", "st"}};
  std::string text = base::ascii_lower(path);
  for (const auto& [character, letters] : lookalikes) {
    for (std::size_t at = 0; (at = text.find(character, at)) != std::string::npos;)
      text.replace(at, character.size(), letters);
  }
  return text;
}

bool could_be_within(std::string_view path, std::string_view guarded) {
  return base::is_within(path, guarded) ||
         (base::conventions.folds_names && base::is_within(folded(path), folded(guarded)));
}

}  // namespace cordon::policy
