#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

// What /proc shows of the changes that the command's processes can still make without the watch seeing a
// call.

namespace cordon::launcher {

struct CallIdentity {
  pid_t thread = 0;
  int syscall_number = -1;
  std::uint64_t request_id = 0;
};

[[nodiscard]] bool has_ended(pid_t thread);
[[nodiscard]] bool is_any_process_at_work();
/// Those that are open for writing, or mapped. Absent if there is no telling.
[[nodiscard]] std::optional<std::set<std::string>> writable_files();
/// The threads that may still be in their calls. Waits a moment for those that are running.
[[nodiscard]] std::set<pid_t> threads_still_in(std::vector<CallIdentity> calls);

}  // namespace cordon::launcher
