#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::base {

bool is_absolute(std::string_view text) {
  return text.starts_with('/');
}

bool has_separator(std::string_view text) {
  return text.contains('/');
}

bool is_tidy(std::string_view text) {
  if (text == "/") return true;
  if (!text.starts_with('/')) return false;
  for (std::size_t start = 1, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find('/', start), text.size());
    if (const std::string_view name = text.substr(start, end - start);
        name.empty() || name == "." || name == "..")
      return false;
  }
  return true;
}

bool is_root(std::string_view path) {
  return path == "/";
}

bool is_within(std::string_view path, std::string_view root) {
  if (root.empty() || !path.starts_with(root)) return false;
  return path.size() == root.size() || root == "/" || path[root.size()] == '/';
}

std::string comparable(std::string_view path) {
  return std::string(path);
}

std::string parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash == 0 || slash == std::string_view::npos ? "/" : std::string(path.substr(0, slash));
}

std::string_view name_of(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string child_of(std::string_view directory, std::string_view name) {
  return concat(directory, directory.ends_with('/') ? "" : "/", name);
}

}  // namespace cordon::base
