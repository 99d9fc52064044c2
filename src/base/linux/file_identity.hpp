#pragma once

#include <cstdint>
#include <string>

namespace cordon::base {

/// What tells a file from another under the same name, and from its earlier self.
struct FileIdentity {
  /// 0 if it is absent.
  std::uint32_t mode = 0;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  /// Times are in nanoseconds. That of birth tells a file from an earlier one whose number it has got. It
  /// lies in the first second of 1970 if the filesystem keeps none.
  std::uint64_t born = 0;
  std::uint64_t written = 0;
  std::uint64_t changed = 0;
  std::uint64_t size = 0;

  enum class Links { not_followed, followed };
  [[nodiscard]] static FileIdentity of(const std::string& path, Links links = Links::not_followed);

  [[nodiscard]] bool exists() const { return mode != 0; }
  [[nodiscard]] bool is_same_file(const FileIdentity& other) const {
    return device == other.device && inode == other.inode && born == other.born;
  }
  /// A file that is moved away and back shows only in this.
  [[nodiscard]] bool was_moved_since(const FileIdentity& before) const {
    return changed != before.changed && written == before.written && mode == before.mode;
  }
  bool operator==(const FileIdentity&) const = default;
};

}  // namespace cordon::base
