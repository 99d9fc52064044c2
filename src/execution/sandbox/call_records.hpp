#pragma once

#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "cordon/outcome.hpp"

// The host's view of the launchers that run on in a session's directory. Only Linux has any.

namespace cordon::sandbox {

extern const bool can_keep_running;

struct CallRecord {
  std::string path;
  /// `SessionPlace::record`.
  std::string text;
  /// 0 until the command has started.
  int keeper = 0;
  int grace_ms = 0;
  /// Its command has ended, and left processes.
  bool is_left_running = false;
  std::vector<Denial> denials;
  /// If those were ended for a limit, which this lacks. Such a record stays until it is passed to
  /// `end_calls`.
  std::optional<ExceededLimit> exceeded;
};

struct RecordedProcess {
  int id = 0;
  int id_outside = 0;
  std::string command_line;
};

/// Removes those whose launchers have died.
[[nodiscard]] std::vector<CallRecord> live_records(const std::string& directory);
[[nodiscard]] std::vector<RecordedProcess> processes_of(const CallRecord& record);
/// Returns once they have all gone.
[[nodiscard]] Result<> end_calls(const std::vector<CallRecord>& records);

/// A space that no command can open, and that goes with its descriptor. Empty if there can be none.
[[nodiscard]] base::Descriptor make_nameless_space();

/// Whether a call runs in the space, or has left processes there.
[[nodiscard]] bool is_space_in_use(const std::string& directory, const std::string& space);

/// Makes a private directory at `path`. True too if this user already has one there.
[[nodiscard]] bool claim_directory(const std::string& path);

}  // namespace cordon::sandbox
