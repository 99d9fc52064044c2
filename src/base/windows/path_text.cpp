#include <algorithm>

#include "base/path.hpp"
#include "base/windows/api.hpp"
#include "base/windows/pure/path_syntax.hpp"

namespace cordon::base {

bool is_absolute(std::string_view text) {
  return win::is_anchored(text);
}

bool has_separator(std::string_view text) {
  return text.find_first_of(win::separators) != std::string_view::npos;
}

bool is_tidy(std::string_view text) {
  return win::tidy(text) == text;
}

bool is_root(std::string_view path) {
  return win::is_root(path);
}

bool is_within(std::string_view path, std::string_view root) {
  return win::is_within(path, root, win::fold_case);
}

std::string comparable(std::string_view path) {
  std::string text = win::fold_case(path);
  std::replace(text.begin(), text.end(), '\\', '/');
  return text;
}

std::string parent_of(std::string_view path) {
  return win::parent_of(path);
}

std::string_view name_of(std::string_view path) {
  return path.substr(path.find_last_of(win::separators) + 1);
}

std::string child_of(std::string_view directory, std::string_view name) {
  return win::child_of(directory, name);
}

}  // namespace cordon::base
