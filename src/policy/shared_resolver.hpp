#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/listing.hpp"
#include "base/path.hpp"

namespace cordon::policy {

/// Looks at each name once. The paths of a table share most of their directories, and most are absent.
class SharedResolver {
 public:
  /// As `base::resolve_path`.
  [[nodiscard]] Result<base::ResolvedPath> resolve(const std::string& path);
  /// Cheaper, for the many paths that lead nowhere.
  [[nodiscard]] bool is_absent(const std::string& path);
  /// The entries of a link-free directory, which then need no look of their own. None if it is large.
  std::vector<base::Listing::Entry> list(const std::string& directory);

 private:
  struct Node {
    base::FileKind kind = base::FileKind::directory;
    /// A name that is not among the children is absent.
    bool is_listed = false;
    std::map<std::string, std::unique_ptr<Node>, std::less<>> children;
  };

  /// Null if it is absent. `path` is the child's.
  [[nodiscard]] static Node* child_of(Node* directory, std::string_view name, std::string_view path);
  /// Goes down a tidy path as far as the first link. Null if it is absent.
  [[nodiscard]] Node* descend(std::string_view path, std::size_t& end);

  Node root_;
  /// With its last slash: the directory that `is_absent` was last asked about, unless a link leads there.
  std::string last_directory_;
  Node* last_node_ = nullptr;
};

}  // namespace cordon::policy
