#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace cordon::policy::git {

struct FileTime {
  std::int64_t seconds = 0;
  std::int64_t nanoseconds = 0;
  auto operator<=>(const FileTime&) const = default;
};

struct FileStamp {
  std::uint64_t inode = 0;
  /// Only the kernel sets this one.
  FileTime changed;
  FileTime modified;
};

/// Does not follow a final link. Absent too on a system that keeps no such times.
[[nodiscard]] std::optional<FileStamp> stamp_of(const std::string& path);

/// True if permissions keep this process from reading `path`, or from looking into it. Its owner could
/// change them, so what lies there is unknown rather than absent.
[[nodiscard]] bool is_closed(const std::string& path);

/// Up to `length` bytes from `offset`; none if they cannot be read.
[[nodiscard]] std::string read_part(const std::string& path, std::uint64_t offset, std::size_t length);

using PartReader = std::function<std::string(std::uint64_t offset, std::size_t length)>;

}  // namespace cordon::policy::git
