#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What /proc says of a process or a thread. Of one that has gone, it says nothing.

namespace cordon::launcher {

/// Stands for this process. The kernel gives 0 for a thread that has no id here.
inline constexpr pid_t own_process = -1;

[[nodiscard]] std::string proc_path(pid_t thread, std::string_view file);
/// Empty on any failure.
[[nodiscard]] std::string read_proc_file(pid_t thread, std::string_view file);

/// Lines that are a name and numbers.
class ProcFields {
 public:
  explicit ProcFields(std::string_view text);
  /// A failure of the watch's own is noted in `own_failure`.
  explicit ProcFields(pid_t thread, std::string_view file = "status");

  [[nodiscard]] std::vector<std::uint64_t> numbers(std::string_view name, int radix = 10) const;
  [[nodiscard]] std::optional<std::uint64_t> first(std::string_view name, int radix = 10) const;

 private:
  std::string text_;
};

/// The start of its command line. Notes failures in the same way.
[[nodiscard]] std::vector<std::string> first_arguments_of(pid_t thread);

struct Lineage {
  /// 0 if it has ended.
  pid_t parent = 0;
  std::uint64_t start_time = 0;
};
[[nodiscard]] Lineage lineage_of(pid_t process);

}  // namespace cordon::launcher
