#include "base/path.hpp"

#include <algorithm>

namespace cordon::base {
namespace {

/// With a final separator, so that what lies within a path is what starts with its key.
std::string key_of(std::string_view path) {
  std::string key = comparable(path);
  if (!key.ends_with('/')) key += '/';
  return key;
}

}  // namespace

bool is_within_any(std::string_view path, const std::vector<std::string>& roots) {
  return std::ranges::any_of(roots, [&](const std::string& root) { return is_within(path, root); });
}

std::vector<std::string> outermost(std::vector<std::string> paths) {
  std::ranges::sort(paths);
  std::vector<std::string> kept;
  PathSet seen;
  for (std::string& path : paths) {
    if (seen.covers(path)) continue;
    seen.insert(path);
    kept.push_back(std::move(path));
  }
  return kept;
}

PathSet::PathSet(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) insert(path);
}

bool PathSet::insert(std::string_view path) {
  return !path.empty() && keys_.insert(key_of(path)).second;
}

bool PathSet::contains(std::string_view path) const {
  return !path.empty() && keys_.contains(key_of(path));
}

bool PathSet::covers(std::string_view path) const {
  if (path.empty()) return false;
  const std::string key = key_of(path);
  for (std::size_t end = key.find('/'); end != std::string::npos; end = key.find('/', end + 1)) {
    if (keys_.contains(std::string_view(key).substr(0, end + 1))) return true;
  }
  return false;
}

bool PathSet::has_any_within(std::string_view directory) const {
  if (directory.empty()) return false;
  const std::string key = key_of(directory);
  const auto first = keys_.lower_bound(key);
  return first != keys_.end() && first->starts_with(key);
}

bool exists(const std::string& path) {
  return kind_of(path) != FileKind::absent;
}

bool is_directory(const std::string& path) {
  return kind_of(path) == FileKind::directory;
}

bool is_regular_file(const std::string& path) {
  return kind_of(path) == FileKind::regular;
}

std::string resolved_or_same(const std::string& path) {
  return resolve_path(path).value_or(ResolvedPath{path}).path;
}

}  // namespace cordon::base
