#pragma once

#include <string>
#include <vector>

#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

/// The directories that one launch needs and that do not exist yet. They go again unless the command used
/// them.
class MadePaths {
 public:
  MadePaths() = default;
  MadePaths(const MadePaths&) = delete;
  MadePaths& operator=(const MadePaths&) = delete;
  ~MadePaths();

  /// Adds the private temp directory to `plan`, and leaves in `plan.create` the directories really made.
  [[nodiscard]] Result<> make(protocol::Plan& plan);

  /// The command asked for this directory itself.
  void keep(const std::string& path);
  void keep_all() { made_.clear(); }

 private:
  [[nodiscard]] Result<> make_with_parents(const std::string& path);

  std::string temp_;
  /// Parents first.
  std::vector<std::string> made_;
};

/// An absent path cannot be made read-only, so cordon's own directories are made before they are covered.
[[nodiscard]] Result<> make_trusted_directories(const protocol::Plan& plan);

}  // namespace cordon::launcher
