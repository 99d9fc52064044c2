#include "base/path.hpp"

#include <algorithm>

namespace cordon::base {

bool is_within_any(std::string_view path, const std::vector<std::string>& roots) {
  return std::ranges::any_of(roots, [&](const std::string& root) { return is_within(path, root); });
}

std::vector<std::string> outermost(std::vector<std::string> paths) {
  std::ranges::sort(paths);
  std::vector<std::string> kept;
  // Sorted, a directory comes before what it holds, and its text starts every path in between.
  std::vector<std::string> prefixes;
  for (std::string& path : paths) {
    while (!prefixes.empty() && !path.starts_with(prefixes.back())) prefixes.pop_back();
    if (is_within_any(path, prefixes)) continue;
    prefixes.push_back(path);
    kept.push_back(std::move(path));
  }
  return kept;
}

}  // namespace cordon::base
