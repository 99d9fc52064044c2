#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launcher/linux/kernel.hpp"
#include "launcher/linux/proc_files.hpp"
#include "launcher/system/linux/capabilities.hpp"

namespace cordon::launcher {

/// The thread whose call is waiting, seen through /proc. A failure of the watch's own is noted in
/// `own_failure`.
class Caller {
 public:
  /// Call this first.
  void become(pid_t thread);
  [[nodiscard]] pid_t thread() const { return thread_; }

  /// The one function that reads another process's memory; see `ReadMemory`.
  [[nodiscard]] int read_memory(std::uint64_t address, std::span<char> buffer);

  struct Borrowed {
    Descriptor descriptor;
    /// The caller's own open file, rather than only a handle on the same object.
    bool is_same_description = false;
  };
  [[nodiscard]] Borrowed borrow(int descriptor);
  /// False for an O_PATH descriptor.
  [[nodiscard]] bool is_really_open(int descriptor) const;

  [[nodiscard]] ProcFields status() const { return ProcFields(thread_); }
  [[nodiscard]] std::vector<std::string> arguments() const { return first_arguments_of(thread_); }
  [[nodiscard]] pid_t process() const;
  /// Whether it is in a PID namespace of the command's making, from where no other process can be named.
  [[nodiscard]] bool has_own_process_ids() const { return status().numbers("NSpid").size() > 1; }

 private:
  pid_t thread_ = 0;

  Descriptor pidfd_;
  /// Container profiles refuse the fast call, but not /proc.
  bool can_copy_memory_ = true;
};

/// Container profiles refuse pidfd_getfd.
[[nodiscard]] bool can_copy_descriptors();

/// Whether the command started this process or thread.
[[nodiscard]] bool is_in_sandbox(pid_t process);

/// What the kernel looks at when it checks access to a file.
struct Credentials {
  [[nodiscard]] static Credentials own();
  [[nodiscard]] static std::optional<Credentials> of(const Caller& caller);

  /// Takes these on. `permitted` is this process's permitted set, which stays as it is.
  [[nodiscard]] bool adopt(Capabilities permitted) const;

  [[nodiscard]] bool owns(const struct stat& file) const {
    return user == file.st_uid || (capabilities & capability(CAP_FOWNER)) != 0;
  }
  bool operator==(const Credentials&) const = default;

  uid_t user = 0;
  gid_t group = 0;
  std::vector<gid_t> groups;
  /// Only those that concern files.
  Capabilities capabilities = 0;
};

}  // namespace cordon::launcher
