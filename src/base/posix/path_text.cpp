#include <cstring>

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
  // How many dots the present name has, while it has nothing else.
  int dots = 0;
  for (std::size_t at = 1; at <= text.size(); ++at) {
    const bool ends_name = at == text.size() || text[at] == '/';
    if (ends_name && dots <= 2) return false;
    dots = ends_name ? 0 : text[at] == '.' ? dots + 1 : 3;
  }
  return true;
}

bool is_root(std::string_view path) {
  return path == "/";
}

bool is_within(std::string_view path, std::string_view root) {
  if (root.empty() || path.size() < root.size()) return false;
  const bool ends_at_name =
      path.size() == root.size() || path[root.size()] == '/' || (root.size() == 1 && root[0] == '/');
  return ends_at_name && std::memcmp(path.data(), root.data(), root.size()) == 0;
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
