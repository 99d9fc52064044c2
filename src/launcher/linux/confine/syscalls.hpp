#pragma once

#include <linux/seccomp.h>

#include <cstdint>
#include <span>

// The one table from which both the filter and the decoder are made.

namespace cordon::launcher {

enum class Action : std::uint8_t {
  // Observed: the kernel decides.
  open,
  open_how,
  creat,
  mkdir,
  mknod,
  unlink,
  rmdir,
  rename,
  link,
  symlink,
  bind,
  connect,
  send_to,
  // Landlock ignores these, so there the watch makes the call.
  truncate,
  chmod,
  chown,
  utime,
  utimes,
  utimensat,
  set_attribute,
  set_attribute_at,
  remove_attribute,
  set_file_flags,
  ioctl,
  // Decided from registers alone.
  socket,
  socket_multiplexer,
  send_message,
  set_socket_option,
  seccomp,
  io_uring,
  change_ids,
  change_privileges,
  /// These change a process's limits or scheduling, which must be one of the command's own.
  control_process,
  set_priority,
  set_io_priority,
  /// Watched only where the command may reach other calls' processes.
  kill,
  signal_by_descriptor,
  /// Watched for rules on commands, and to tell an agent's commands apart.
  execute,
  /// A runtime makes this call before its program's own code runs, with `first_call_mark` as its `value`.
  begin,
  /// It can start a process in another cgroup.
  clone3,
  /// Refused, and reported where there is a watch.
  mount,
  forbidden,
};

[[nodiscard]] constexpr bool changes_metadata(Action action) {
  return action >= Action::truncate && action <= Action::ioctl;
}

[[nodiscard]] constexpr bool has_source(Action action) {
  return action == Action::rename || action == Action::link;
}

/// Argument positions; negative for none. With no `path`, the call acts on the descriptor `directory`.
struct Operand {
  std::int8_t directory = -1;
  std::int8_t path = -1;
};

enum class Layout : std::uint8_t {
  natural,
  /// Does not follow a final link.
  no_follow = 1,
  /// The 32-bit ABI's 16-bit ids.
  short_ids = 2,
  /// 64-bit values on the 32-bit ABI.
  wide = 4,
};

inline constexpr std::int16_t no_number = -1;

struct Syscall {
  const char* name;
  std::int16_t native;
  std::int16_t i386;
  Action action;
  Operand target;
  /// The position of the first argument that says what to do, such as a mode; for `change_ids`, their count.
  std::int8_t value = -1;
  std::int8_t flags = -1;
  Operand source;
  Layout layout = Layout::natural;

  [[nodiscard]] constexpr bool is(Layout trait) const {
    return (static_cast<unsigned>(layout) & static_cast<unsigned>(trait)) != 0;
  }
};

struct Architecture {
  std::uint32_t audit_value;
  std::int16_t Syscall::* number;
};

/// Calls numbered above this are newer than the table, and fail with ENOSYS, as do those of the x32 ABI.
inline constexpr std::uint32_t newest_known_syscall = 469;
inline constexpr int fchmodat2_number = 452;
inline constexpr int file_setattr_number = 469;
#if defined(__x86_64__)
/// ARCH_SET_FS.
inline constexpr std::uint32_t first_call_mark = 0x1002;
#else
/// The size of Go's set of processors.
inline constexpr std::uint32_t first_call_mark = 8192;
#endif

[[nodiscard]] std::span<const Syscall> syscall_table();
/// The native one first. Every call of any other architecture fails with ENOSYS.
[[nodiscard]] std::span<const Architecture> architectures();
[[nodiscard]] const Syscall* find_syscall(const seccomp_data& call);

/// What the first argument of a `set_priority` or `set_io_priority` call is when the second names a process.
/// One more stands for a process group, and two more for a user.
[[nodiscard]] constexpr std::uint32_t names_a_process(Action action) {
  return action == Action::set_io_priority ? 1 : 0;
}

struct ProcessTarget {
  /// `none`: the call changes no process but its caller. `many`: those of a user, or of the caller's group.
  enum class Kind { none, by_id, many };
  Kind kind = Kind::none;
  /// A thread, a process, or the leader of a group.
  int id = 0;
};

[[nodiscard]] ProcessTarget process_target(const Syscall& entry, const seccomp_data& call);

struct Ioctl {
  std::uint32_t request;
  /// What the native ABI calls it, and the bytes that it reads.
  std::uint32_t native_request;
  std::uint32_t size;
};

/// Requests that set inode flags, for which a descriptor opened only for reading is enough.
[[nodiscard]] std::span<const Ioctl> flag_ioctls();
/// Requests of single filesystems that change a file through such a descriptor and cannot be made by proxy.
[[nodiscard]] std::span<const std::uint32_t> unmediated_ioctls();

}  // namespace cordon::launcher
