#pragma once

#include <fcntl.h>

#include <array>
#include <ctime>
#include <expected>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launcher/linux/confine/syscalls.hpp"

namespace cordon::launcher {

/// Fills the whole buffer from the caller's memory. Returns 0, EFAULT, or EPERM if that memory is closed to
/// us.
using ReadMemory = std::function<int(std::uint64_t address, std::span<char> buffer)>;

/// How a call names a file.
struct Name {
  enum class Form {
    path,
    /// `directory` itself, which must be really open, as for fchmod.
    open_descriptor,
    /// `directory` itself, as with AT_EMPTY_PATH.
    any_descriptor,
  };

  Form form = Form::path;
  int directory = AT_FDCWD;
  std::string path;
  bool follow = true;
};

struct SocketAddress {
  /// AF_UNSPEC when there is none. For AF_UNIX with a path, the call's `target` names it.
  int family = 0;
  /// @NAME for an abstract socket; ADDRESS:PORT for IP.
  std::string text;
  bool is_loopback = false;
  int port = 0;
  /// An abstract socket's name as the kernel has it.
  std::string exact_name;
};

/// A private copy of a call's arguments: nothing the command does later can change it.
struct Call {
  /// One action for each kind of work: every way of opening is `open`, every way of setting times
  /// `utimensat`.
  Action action = Action::forbidden;
  Name target;
  Name source;
  std::uint32_t flags = 0;
  /// A new mode or length, an ioctl request, or the restrictions of an openat2.
  std::int64_t number = 0;
  /// Of what the call makes.
  std::uint32_t mode = 0;
  std::uint32_t user = 0;
  std::uint32_t group = 0;
  /// Absent: now.
  std::optional<std::array<timespec, 2>> times;
  std::string attribute;
  /// An attribute's value, an ioctl's argument, the text of a link, or an IP socket's address.
  std::string bytes;
  SocketAddress address;

  [[nodiscard]] bool makes_unnamed_file() const { return (flags & O_TMPFILE) == O_TMPFILE; }
};

/// The error is the errno that the kernel would give for such arguments, or the one from `read`.
[[nodiscard]] std::expected<Call, int> decode(const Syscall& entry, const seccomp_data& raw,
                                              const ReadMemory& read);

/// A program that a call starts.
struct Start {
  std::string path;
  std::vector<std::string> arguments;
};
/// Those of an `execute` call, whose target is the program.
[[nodiscard]] std::expected<std::vector<std::string>, int> decode_arguments(const Syscall& entry,
                                                                            const seccomp_data& raw,
                                                                            const ReadMemory& read);

}  // namespace cordon::launcher
