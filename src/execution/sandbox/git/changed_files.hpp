#pragma once

#include <map>
#include <string>
#include <vector>

namespace cordon::sandbox {

/// Tells which of the protected files that a command was let at have ended up different.
class ChangedFiles {
 public:
  /// Before each change.
  void note(const std::string& path);
  [[nodiscard]] std::vector<std::string> noted() const;
  [[nodiscard]] std::vector<std::string> changed() const;

 private:
  std::map<std::string, std::string> before_;
};

}  // namespace cordon::sandbox
