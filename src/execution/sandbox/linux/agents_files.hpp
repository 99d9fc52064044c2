#pragma once

#include <chrono>
#include <map>
#include <string>

namespace cordon::sandbox {

/// Tells the files that an agent has written from those that someone outside has. The watch sees a file being
/// opened, but not being written, so a change counts as the agent's if it came soon after one of its calls.
class AgentsFiles {
 public:
  /// Before the agent's call goes on. It does not make someone else's file the agent's.
  void note_call(const std::string& path);
  [[nodiscard]] bool has_named(const std::string& path) const { return last_calls_.contains(path); }
  [[nodiscard]] bool contains(const std::string& path) const;

 private:
  /// Since 1970, like a file's times.
  std::map<std::string, std::chrono::nanoseconds> last_calls_;
};

}  // namespace cordon::sandbox
