#include "execution/undo/command_text.hpp"

#include <array>

#include "base/text.hpp"

namespace cordon::undo {
namespace {

std::string unwrapped(std::string script, const std::vector<std::string>& wrapper) {
  for (std::size_t pair = 0; pair + 1 < wrapper.size(); pair += 2) {
    const std::size_t start = script.find(wrapper[pair]);
    const std::size_t end = script.rfind(wrapper[pair + 1]);
    if (start == std::string::npos || end == std::string::npos || end < start + wrapper[pair].size())
      continue;
    script = script.substr(0, end).substr(start + wrapper[pair].size());
    if (wrapper[pair].ends_with('\'')) base::replace_all(script, "'\"'\"'", "'");
    break;
  }
  return script;
}

}  // namespace

std::string command_text(const std::vector<std::string>& words, const std::vector<std::string>& wrapper) {
  const auto flag = std::ranges::find_first_of(words, std::array{"-c", "-lc"});
  const auto operand =
      std::find_if(flag, words.end(), [](const std::string& word) { return !word.starts_with('-'); });
  if (operand != words.end() && words[0].ends_with("sh")) return unwrapped(*operand, wrapper);
  return base::shell_line(words);
}

}  // namespace cordon::undo
