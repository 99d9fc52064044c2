#include "base/path.hpp"

#include <algorithm>

namespace cordon::base {

bool is_within_any(std::string_view path, const std::vector<std::string>& roots) {
  return std::ranges::any_of(roots, [&](const std::string& root) { return is_within(path, root); });
}

std::vector<std::string> outermost(std::vector<std::string> paths) {
  std::ranges::sort(paths);
  std::vector<std::string> kept;
  for (std::string& path : paths) {
    if (!is_within_any(path, kept)) kept.push_back(std::move(path));
  }
  return kept;
}

}  // namespace cordon::base
