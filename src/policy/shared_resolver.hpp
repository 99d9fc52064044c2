#pragma once

#include <string>
#include <unordered_map>

#include "base/conventions.hpp"
#include "base/path.hpp"
#include "base/result.hpp"

namespace cordon::policy {

/// Resolves each directory once. The paths of a table share most of theirs, and most are absent.
class SharedResolver {
 public:
  Result<base::ResolvedPath> resolve(const std::string& path) {
    // On macOS and Windows a name can have another spelling, which only `resolve_path` finds.
    if (base::conventions.folds_names || !path.starts_with('/') || !base::is_tidy(path) ||
        base::is_root(path))
      return base::resolve_path(path);
    if (const auto known = known_.find(path); known != known_.end()) return known->second;
    base::ResolvedPath found = CORDON_TRY(resolve(base::parent_of(path)));
    found.path = base::child_of(found.path, base::name_of(path));
    found.kind = found.kind == base::FileKind::directory ? base::kind_of(found.path) : base::FileKind::absent;
    if (found.kind == base::FileKind::link) found = CORDON_TRY(base::resolve_path(path));
    return known_[path] = std::move(found);
  }

 private:
  std::unordered_map<std::string, base::ResolvedPath> known_;
};

}  // namespace cordon::policy
