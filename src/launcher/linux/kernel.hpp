#pragma once

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>

#include "base/descriptor.hpp"
#include "base/result.hpp"
#include "launcher/protocol/plan.hpp"

// Thin wrappers that several parts of the launcher share. Failures leave errno set.

namespace cordon::launcher {

using base::check;
using base::Descriptor;
using protocol::harmless_devices;

[[nodiscard]] inline Descriptor open_resolving(int directory, const char* path, int flags,
                                               std::uint64_t resolve) {
  open_how how{.flags = static_cast<std::uint64_t>(flags | O_CLOEXEC), .resolve = resolve};
  return Descriptor(syscall(SYS_openat2, directory, path, &how, sizeof how));
}

/// A handle that grants no access. Fails with ELOOP if the path has come to hold a link.
[[nodiscard]] inline Descriptor pin_exactly(const std::string& path) {
  return open_resolving(AT_FDCWD, path.c_str(), O_PATH, RESOLVE_NO_SYMLINKS);
}

[[nodiscard]] inline Descriptor pin(int directory, const char* path, int flags = 0) {
  return Descriptor(openat(directory, path, O_PATH | O_CLOEXEC | flags));
}

[[nodiscard]] inline std::optional<std::string> read_link(int directory, const char* path) {
  std::array<char, PATH_MAX> target;
  const ssize_t length = readlinkat(directory, path, target.data(), target.size());
  if (length < 0) return std::nullopt;
  return std::string(target.data(), length);
}

/// A path that leads to exactly the object behind one of this process's descriptors.
[[nodiscard]] inline std::string magic_link(int descriptor) {
  return "/proc/self/fd/" + std::to_string(descriptor);
}

[[nodiscard]] inline std::optional<struct stat> status_of(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 ? std::optional(status) : std::nullopt;
}

[[nodiscard]] inline std::optional<std::uint64_t> mount_of(const Descriptor& object) {
  struct statx status{};
  if (statx(object.get(), "", AT_EMPTY_PATH, STATX_MNT_ID, &status) != 0) return std::nullopt;
  errno = ENOTSUP;
  return (status.stx_mask & STATX_MNT_ID) != 0 ? std::optional(status.stx_mnt_id) : std::nullopt;
}

[[nodiscard]] inline bool is_mount_root(const Descriptor& object) {
  struct statx status{};
  return statx(object.get(), "", AT_EMPTY_PATH, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

template <class Value = int>
[[nodiscard]] std::optional<Value> socket_option(int socket, int name, int level = SOL_SOCKET) {
  Value value{};
  socklen_t size = sizeof value;
  return getsockopt(socket, level, name, &value, &size) == 0 ? std::optional(value) : std::nullopt;
}

/// For `work` that changes its process for good. Returns 0 if it was true, and otherwise an errno.
[[nodiscard]] int in_child_process(const auto& work) {
  const pid_t child = fork();
  if (child < 0) return errno;
  if (child == 0) _exit(work() ? 0 : errno != 0 ? errno : EIO);
  int status = 0;
  return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WIFEXITED(status) ? WEXITSTATUS(status)
                                                                                      : EIO;
}

/// Whether the ids in /proc are those of this process's PID namespace.
[[nodiscard]] inline bool proc_is_ours() {
  return read_link(AT_FDCWD, "/proc/self") == std::to_string(getpid());
}

/// Otherwise the next descriptor that we open would become one of the command's streams.
inline void fill_standard_descriptors() {
  for (int descriptor = 0; descriptor < 3; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) std::ignore = open("/dev/null", O_RDWR);
  }
}

[[nodiscard]] inline bool is_same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

}  // namespace cordon::launcher
