#include "policy/shared_resolver.hpp"

#include <algorithm>

#include "base/conventions.hpp"
#include "base/text.hpp"

namespace cordon::policy {
namespace {

constexpr std::size_t max_listed = 1000;
constexpr std::size_t max_links_followed = 8;

/// On macOS and Windows a name can have another spelling, which only `resolve_path` finds.
bool can_be_shared(std::string_view path) {
  constexpr std::size_t long_path = 4000;
  return !base::conventions.folds_names && path.starts_with('/') && base::is_tidy(path) &&
         !base::is_root(path) && path.size() < long_path && !path.contains('\0');
}

bool is_short_and_plain(std::string_view name) {
  constexpr std::size_t long_name = 80;
  return !name.empty() && name != "." && name != ".." && name.size() < long_name && !name.contains('\0');
}

}  // namespace

SharedResolver::Node* SharedResolver::child_of(Node* directory, std::string_view name,
                                               std::string_view path) {
  if (directory->kind != base::FileKind::directory) return nullptr;
  auto known = directory->children.find(name);
  if (known == directory->children.end()) {
    if (directory->is_listed) return nullptr;
    const base::FileKind kind = base::kind_of(std::string(path));
    known = directory->children
                .emplace(name, kind == base::FileKind::absent ? nullptr : std::make_unique<Node>(Node{kind}))
                .first;
  }
  return known->second.get();
}

SharedResolver::Node* SharedResolver::descend(std::string_view path, std::size_t& end) {
  Node* node = &root_;
  for (end = 0; node != nullptr && node->kind != base::FileKind::link && end < path.size();) {
    const std::size_t start = end + 1;
    end = std::min(path.find('/', start), path.size());
    node = child_of(node, path.substr(start, end - start), path.substr(0, end));
  }
  return node;
}

bool SharedResolver::is_absent(const std::string& path) {
  const std::size_t name_start = path.rfind('/') + 1;
  const std::string_view directory = std::string_view(path).substr(0, name_start);
  const std::string_view name = std::string_view(path).substr(name_start);
  if (directory != last_directory_ || directory.empty() || !is_short_and_plain(name)) {
    if (!can_be_shared(path)) return false;
    std::size_t end = 0;
    Node* const node = descend(directory.substr(0, name_start - 1), end);
    if (node != nullptr && node->kind == base::FileKind::link) return false;
    last_directory_ = directory;
    last_node_ = node;
  }
  return last_node_ == nullptr || child_of(last_node_, name, path) == nullptr;
}

Result<base::ResolvedPath> SharedResolver::resolve(const std::string& path) {
  base::ResolvedPath found{path};
  while (can_be_shared(found.path) && found.links.size() < max_links_followed) {
    std::size_t end = 0;
    const Node* node = descend(found.path, end);
    if (node == nullptr || node->kind != base::FileKind::link) {
      found.kind = node == nullptr ? base::FileKind::absent : node->kind;
      return found;
    }
    const std::string& link = found.links.emplace_back(found.path.substr(0, end));
    const std::string text = base::link_target(link);
    if (text.empty()) break;
    // The link's directory has no link in its path, so a leading `..` is its parent.
    std::string start = base::parent_of(link);
    std::string_view target = text;
    for (; target.starts_with("../"); target.remove_prefix(3)) start = base::parent_of(start);
    found.path =
        base::concat(text.starts_with('/') ? text : base::child_of(start, target), found.path.substr(end));
  }
  return base::resolve_path(path);
}

std::vector<base::Listing::Entry> SharedResolver::list(const std::string& directory) {
  if (base::is_large_directory(directory)) return {};
  Result<base::Listing> listing = base::read_listing(directory, max_listed);
  if (!listing) return {};
  std::size_t end = 0;
  Node* node = can_be_shared(directory) ? descend(directory, end) : nullptr;
  // A directory that cannot be listed seems empty.
  if (node != nullptr && node->kind == base::FileKind::directory && !listing->entries.empty()) {
    node->is_listed = listing->entries.size() <= max_listed;
    for (const auto& [name, kind] : listing->entries) {
      if (!node->children.contains(name)) node->children.emplace(name, std::make_unique<Node>(Node{kind}));
    }
  }
  return std::move(listing->entries);
}

}  // namespace cordon::policy
