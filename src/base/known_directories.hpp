#pragma once

#include <set>
#include <string>
#include <utility>

#include "base/path.hpp"

namespace cordon::base {

/// While one lives, `resolve_path` on its thread looks at each directory once. For a short run of lookups
/// that might as well have been made at one moment.
class KnownDirectories {
 public:
  KnownDirectories() : outer_(std::exchange(current_, this)) {}
  KnownDirectories(const KnownDirectories&) = delete;
  KnownDirectories& operator=(const KnownDirectories&) = delete;
  ~KnownDirectories() { current_ = outer_; }

  [[nodiscard]] static FileKind kind_of(const std::string& path) {
    if (current_ != nullptr && current_->paths_.contains(path)) return FileKind::directory;
    const FileKind kind = base::kind_of(path);
    if (current_ != nullptr && kind == FileKind::directory) current_->paths_.insert(path);
    return kind;
  }

 private:
  static inline thread_local KnownDirectories* current_ = nullptr;
  KnownDirectories* outer_;
  std::set<std::string> paths_;
};

}  // namespace cordon::base
